"""The source of spanmask.json: `make dashboard` writes it."""

from itertools import count
from pathlib import Path
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as model

OUTPUT = Path(__file__).with_name("spanmask.json")
SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
INSTANCE = 'instance=~"$instance"'
ROUTE = f'route=~"$route", {INSTANCE}'
LAG_SECONDS = f"spanmask_lag_seconds{{{INSTANCE}}}"
LAG_RECORDS = f"spanmask_lag_records{{{INSTANCE}}}"

Panel = TypeVar("Panel", stat.Panel, timeseries.Panel)


def rate(metric: str, by: str = "", where: str = ROUTE) -> str:
    return f"sum by ({by}) (rate({metric}{{{where}}}[$__rate_interval]))"


def quantile(share: float, metric: str, by: str = "le", where: str = ROUTE) -> str:
    return f"histogram_quantile({share}, {rate(f'{metric}_bucket', by, where)})"


def in_range(metric: str, where: str = "") -> str:
    """The count over the time range. `increase` alone would miss what a series held at its first scrape."""
    series = f"{metric}{{{where}}}"
    begun = f"max_over_time({series}[$__range]) unless {series} offset $__range"
    return f"round(sum(({begun}) or increase({series}[$__range])))"


def or_zero(query: str) -> str:
    """Zero for a failure that has not happened, but still no data if the stage is not reporting."""
    return f"{query} or on () 0 * sum(spanmask_pool_workers{{{INSTANCE}}})"


def describe(panel: Panel, title: str, description: str, unit: str) -> Panel:
    return panel.title(title).description(description).unit(unit).datasource(SOURCE).min(0)


def figure(title: str, description: str, unit: str, query: str, **colour_from: float) -> stat.Panel:
    steps = [model.Threshold(value=value, color=colour) for colour, value in colour_from.items()]
    thresholds = dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE)
    missing = model.DashboardSpecialValueMapOptions(
        match=model.SpecialValueMatch.NULL, result=model.ValueMappingResult(text="No data", color="orange")
    )
    return (
        describe(stat.Panel(), title, description, unit)
        .height(4)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(styles.BigValueColorMode.BACKGROUND if steps else styles.BigValueColorMode.NONE)
        .graph_mode(styles.BigValueGraphMode.NONE)
        .thresholds(thresholds.steps([model.Threshold(color="green"), *steps]))
        .mappings([model.SpecialValueMap(options=missing)])
        .with_target(prometheus.Dataquery().ref_id("A").datasource(SOURCE).expr(query).instant())
    )


def graph(title: str, description: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).placement(styles.LegendPlacement.BOTTOM)
    panel = (
        describe(timeseries.Panel(), title, description, unit)
        .height(8)
        .fill_opacity(10)
        .legend(legend.display_mode(styles.LegendDisplayMode.LIST))
        .tooltip(
            common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI).sort(styles.SortOrder.DESCENDING)
        )
    )
    for ref_id, (name, query) in zip("ABCDEF", queries.items(), strict=False):
        target = prometheus.Dataquery().ref_id(ref_id).datasource(SOURCE)
        panel.with_target(target.expr(query).legend_format(name).range())
    return panel


def variable(name: str, metric: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.title())
        .datasource(SOURCE)
        .query(f"label_values({metric}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


# fmt: off
ROWS = {
    "Is masking keeping up, and is anything escaping?": [
        figure("Worst lag", "Age of the oldest raw record that is not yet delivered. It grows in a stall.",
            "s", f"max({LAG_SECONDS})", orange=10, red=60),
        figure("Escapes", "What the tripwire found in masked spans in this time range, whatever the route "
            "and instance. No data means that no tripwire is reporting.",
            "short", in_range("spanmask_tripwire_findings_total"), red=1),
        figure("Records waiting", "Raw records that are not yet delivered.",
            "short", f"sum({LAG_RECORDS})"),
        figure("Spans a second", "Masked spans and log records delivered.",
            "cps", rate("spanmask_spans_total")),
        figure("Dead letters", "Records in this time range that could not be masked, and so were held back.",
            "short", or_zero(in_range("spanmask_dead_letters_total", ROUTE)), orange=1),
        figure("Keys in use", "With more than one, instances give one value different placeholders.",
            "short", f"count(count by (key_id) (spanmask_key_info{{{INSTANCE}}} == 1))", red=2),
    ],
    "Lag by partition": [
        graph("Lag in seconds", "One partition behind is a hot key or a stuck instance. All behind is load.",
            "s", {"{{topic}} {{partition}}": f"max by (topic, partition) ({LAG_SECONDS})"}),
        graph("Lag in records", "Offsets that are not yet delivered. A record may hold many spans.",
            "short", {"{{topic}} {{partition}}": f"max by (topic, partition) ({LAG_RECORDS})"}),
        graph("Retention used", "Lag over the raw topic's retention. At 100% Kafka deletes unread records.",
            "percentunit", {"{{topic}}": f"max by (topic) ({LAG_SECONDS}) "
                "/ min by (topic) (spanmask_raw_retention_seconds > 0)"}),
    ],
    "Latency": [
        graph("End to end", "From a raw record's timestamp to its delivery. A stall shows only in the lag.",
            "s", {f"p{n}": quantile(n / 100, "spanmask_latency_seconds") for n in (50, 95, 99)}),
        graph("By step, p95", "Time that one chunk of records spends in each step.",
            "s", {"{{step}}": quantile(0.95, "spanmask_step_seconds", "le, step", INSTANCE)}),
    ],
    "Throughput": [
        graph("Spans", "Spans and log records delivered, and those that the tripwire examined. Over all "
            "routes the two should match.",
            "cps", {"{{route}}": rate("spanmask_spans_total", "route"),
                "tripwire": rate("spanmask_tripwire_examined_total", where="")}),
        graph("Records", "Kafka records read and delivered. Splitting and routing make more go out than in.",
            "cps", {"{{route}} {{direction}}": rate("spanmask_records_total", "route, direction")}),
        graph("Bytes", "Record values read and delivered, uncompressed.",
            "Bps", {"{{route}} {{direction}}": rate("spanmask_bytes_total", "route, direction")}),
    ],
    "Recogniser pool": [
        graph("Pool use", "Share of the workers' time spent working. Near 100%, add workers.",
            "percentunit", {"{{instance}}": rate("spanmask_pool_busy_seconds_total", "instance", INSTANCE)
                + " / sum by (instance) (spanmask_pool_workers > 0)"}),
        graph("Pool queue", "Texts that wait for the recogniser.",
            "short", {"{{instance}}": f"spanmask_pool_queue_texts{{{INSTANCE}}}"}),
        graph("Cache hits", "Share of strings seen before. Agents resend their history, so expect it high.",
            "percentunit", {"{{route}}":
                rate("spanmask_cache_lookups_total", "route", f'result="hit", {ROUTE}')
                + " / " + rate("spanmask_cache_lookups_total", "route")}),
    ],
    "Findings": [
        graph("By kind", "Values replaced. A kind that drops to zero may have moved to an unknown field.",
            "cps", {"{{kind}}": rate("spanmask_findings_total", "kind")}),
        graph("By source", "How values were found. Field rules are the surest, the recogniser the least.",
            "cps", {"{{source}}": rate("spanmask_findings_total", "source")}),
        graph("Found only by the recogniser", "A jump after a release suggests a field that needs a rule.",
            "cps", {"{{kind}}":
                or_zero(rate("spanmask_findings_total", "kind", f'source="recogniser", {ROUTE}'))}),
    ],
    "Failures": [
        graph("Escapes by kind", "The tripwire's findings. Its log and findings topic name the spans.",
            "cps", {"{{kind}}": rate("spanmask_tripwire_findings_total", "kind", where="")}),
        graph("Dead letters by reason", "Records held back. `spanmask replay` takes them up again.",
            "cps", {"{{reason}}": or_zero(rate("spanmask_dead_letters_total", "reason"))}),
        graph("Fields replaced whole", "Media, and text that could not be examined or did not fit.",
            "cps", {"{{reason}}": or_zero(rate("spanmask_replaced_whole_total", "reason"))}),
        graph("Other trouble", "Lost offsets are lost spans. Early evictions lower the recall of names.",
            "cps", {"worker restarts": rate("spanmask_pool_restarts_total", where=INSTANCE),
                "offsets lost to retention": or_zero(rate("spanmask_lost_offsets_total", where=INSTANCE)),
                "known values evicted": or_zero(rate("spanmask_known_value_evictions_total"))}),
    ],
    "Instances": [
        graph("Main process CPU", "Fields and patterns run on one core. Near 100%, add instances.",
            "percentunit", {"{{instance}}": rate("process_cpu_seconds_total", "instance", INSTANCE)
                + " and on (instance) spanmask_pool_workers"}),
        graph("Memory", "Of the main process, without its workers, and the raw bytes that it holds.",
            "bytes", {"{{instance}}": "process_resident_memory_bytes and on (instance) "
                    f"spanmask_pool_workers{{{INSTANCE}}}",
                "{{instance}} queue": f"spanmask_queue_bytes{{{INSTANCE}}}"}),
        graph("Key age", "Where the key's source tells none, the instance's uptime, as a lower bound.",
            "s", {"{{key_id}}": f"max by (key_id) (spanmask_key_age_seconds{{{INSTANCE}}} or "
                    f"spanmask_key_info{{{INSTANCE}}} * ignoring (key_id) group_left () "
                    "(time() - process_start_time_seconds))",
                "limit": f"min(spanmask_key_max_age_seconds{{{INSTANCE}}})"}),
    ],
}
# fmt: on


def render() -> str:
    board = (
        dashboard.Dashboard("spanmask")
        .uid("spanmask")
        .description("Whether masking keeps up, and whether anything escapes it.")
        .tags(["spanmask", "kafka"])
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(variable("route", "spanmask_spans_total"))
        .with_variable(variable("instance", "spanmask_pool_workers"))
    )
    ids = count(1)
    for title, panels in ROWS.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)).span(24 // len(panels)))
    return JSONEncoder(sort_keys=True, indent=2).encode(board.build()) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(render())
