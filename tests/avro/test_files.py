"""Container files, through the commands."""

import io
import json
import tracemalloc
import zlib

import avro.datafile
import avro.io
import fastavro
import pytest
from click.testing import CliRunner

from spanmask.cli import main
from spanmask.formats.files import RecordFile
from tests.avro.records import EMAIL, SPAN, record, span, written

PLAIN = record(account_id="long", prompt="string") | {"doc": "Kept.", "connect.name": "shop.Span"}


def container(schema, records, **options):
    stream = io.BytesIO()
    fastavro.writer(stream, schema, records, **options)
    return stream.getvalue()


def spanmask(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def mask(folder, data, *options):
    (folder / "raw.AVRO").write_bytes(data)
    return spanmask("mask", folder / "raw.AVRO", "-o", folder / "masked.avro", "--no-ner", *options)


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"])
def test_a_masked_file_has_the_same_schema_codec_and_records(tmp_path, codec):
    records = [{"account_id": 4471902, "prompt": f"{number} to {EMAIL}"} for number in range(600)]
    raw = container(PLAIN, records, codec=codec, metadata={"owner": EMAIL}, sync_interval=1000)
    assert mask(tmp_path, raw).exit_code == 0
    reader = fastavro.reader(io.BytesIO((tmp_path / "masked.avro").read_bytes()))
    out = list(reader)
    assert [int(one["prompt"].split()[0]) for one in out] == list(range(600))
    assert "byron" not in f"{out}{reader.metadata}"
    assert len({one["account_id"] for one in out} - {4471902}) == 1
    assert reader.metadata["avro.schema"] == fastavro.reader(io.BytesIO(raw)).metadata["avro.schema"]
    assert reader.codec == codec


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2"])
@pytest.mark.parametrize("count", [0, 3])
def test_apaches_library_reads_what_goes_through_a_pipe(codec, count):
    raw = container(SPAN, map(span, range(count)), codec=codec)
    result = spanmask("mask", "-", "--format", "avro", "--no-ner", input=raw)
    assert (
        len(list(avro.datafile.DataFileReader(io.BytesIO(result.stdout_bytes), avro.io.DatumReader())))
        == count
    )


def test_the_tripwire_and_explain_tell_a_raw_file_from_a_masked_one(tmp_path):
    mask(tmp_path, container(PLAIN, [{"account_id": 4471902, "prompt": EMAIL}], codec="deflate"))
    assert spanmask("tripwire", tmp_path / "masked.avro").exit_code == 0
    assert spanmask("tripwire", tmp_path / "raw.AVRO").exit_code == 1
    assert "account_id" in spanmask("explain", tmp_path / "raw.AVRO", "--no-ner").output


def test_a_file_can_be_filtered_while_it_is_read(tmp_path):
    mask(tmp_path, container(PLAIN, [{"account_id": n, "prompt": str(n % 2)} for n in (4471902, 4471921)]))
    file, out = RecordFile(tmp_path / "masked.avro"), io.BytesIO()
    file.write(out, (one.document.encode() for one in file if one.number > 1))
    reader = fastavro.reader(io.BytesIO(out.getvalue()))
    assert [one["prompt"] for one in reader] == ["1"]
    assert "spanmask.key_id" in reader.metadata


def test_a_file_is_read_a_block_at_a_time(tmp_path):
    records = ({"account_id": 1, "prompt": "word " * 2000} for _ in range(2000))
    (tmp_path / "big.avro").write_bytes(container(PLAIN, records))
    next(iter(RecordFile(tmp_path / "big.avro")))  # loads the libraries
    tracemalloc.start()
    total = sum(one.size for one in RecordFile(tmp_path / "big.avro"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < total / 20


GOOD = container(PLAIN, [{"account_id": 1, "prompt": EMAIL}] * 2)
DEFLATED = container(PLAIN, [], codec="deflate")
SNAPPY = container(PLAIN, [{"account_id": 1, "prompt": EMAIL}], codec="snappy")


def block(header, count, data):
    return header + written("long", count) + written("bytes", data) + header[-16:]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: json.dumps({"prompt": EMAIL}).encode(), "not an Avro container file"),
        (lambda: GOOD[:30], "cut short"),
        (lambda: GOOD[:-20], "cut short"),
        (lambda: GOOD + EMAIL.encode(), "cut short"),
        (lambda: GOOD[:-1] + bytes([GOOD[-1] ^ 1]), "damaged"),
        (lambda: GOOD + b"\x02" + written("long", 2**60), "larger than 64 MiB"),
        (lambda: block(GOOD, 2**60, b"\x02\x00"), "damaged"),
        (lambda: block(GOOD, 1, b"\x02\x00" + EMAIL.encode()), "damaged"),
        (lambda: block(DEFLATED, 1, EMAIL.encode()), "damaged"),
        (lambda: block(DEFLATED, 2**25, zlib.compress(bytes(2**26 + 2), 1, -15)), "larger than 64 MiB"),
        (lambda: SNAPPY.replace(b"byron", b"byrom"), "damaged"),
        (lambda: GOOD.replace(b"\x08null", b"\x08lzop"), "the codec is none of"),
        (lambda: GOOD.replace(b'"long"', b'"lung"'), "does not define"),
    ],
)
def test_a_damaged_file_is_refused_and_leaves_no_output(tmp_path, data, cause):
    result = mask(tmp_path, data())
    assert (result.exit_code, [path.name for path in tmp_path.iterdir()]) == (1, ["raw.AVRO"])
    assert cause in result.output
    assert "byro" not in result.output


def test_two_containers_are_not_joined_on_standard_output(tmp_path):
    for name in ("a.avro", "b.avro"):
        (tmp_path / name).write_bytes(GOOD)
    result = spanmask("mask", tmp_path, "--no-ner")
    assert (result.exit_code, result.stdout) == (2, "")


def test_mask_takes_a_key_file_and_a_scope(tmp_path):
    def emails(*options):
        assert mask(tmp_path, container(SPAN, [span(trace_id=c * 32) for c in "ab"]), *options).exit_code == 0
        with (tmp_path / "masked.avro").open("rb") as file:
            return {one["attributes"]["user.email"] for one in fastavro.reader(file)}

    (tmp_path / "key").write_text(bytes(range(1, 33)).hex())
    assert len(emails()) == 1
    assert len(emails() | emails("--key-file", tmp_path / "key") | emails("--scope", "run")) == 4
