"""Values whose name stands somewhere else."""

import json

import pytest

from spanmask.nesting.sql import bound_columns
from spanmask.policy.loading import load_policy
from tests.engine.masking import Masking, ScriptedRecogniser, marked, placeholder

ROWS = '[[1, "«person:Jo»", "«address:Bath»"], [2, "«person:Al»", null]]'
OBJECTS = [
    f'{{"columns": ["id", "first_name", "city"], "rows": {ROWS}}}',
    f'{{"data": {ROWS}, "index": [0, 1], "columns": ["id", "c.First Name", "City"]}}',
    f'{{"schema": {{"fields": [{{"name": "id"}}, {{"name": "surname"}}, {{"name": "town"}}]}},'
    f' "result": {ROWS}}}',
    f'{{"description": [["id", 3, 4], ["surname", 5, 0], ["town", 5, 0]], "records": {ROWS}}}',
    '{"values": [["Name", "Phone", "Plan"], ["«person:Jo»", "«phone:5550122»", "gold"]]}',
    '{"values": [["Account ID", "Qty", "Q1 2024"], ["«account:4471902»", 2, 3]]}',
    '{"headers": [["a", "b"]], "columns": ["n", "plan", "city"], "rows": [[1], [2, "x", "«address:Ely»"]]}',
    '{"columns": ["channel", "account_id"], "rows": [["email", "«account:71»"], ["web", "«account:72»"]]}',
    '{"columns": ["account_id", "qty"], "row": ["«account:4471902»", 3]}',
    '{"columns": ["column_name", "type", "n"], "rows": [["city", "text", 1], ["password", "text", 2]]}',
    '{"steps": [["click", "address"], ["type", "hello"], ["press", "enter"]]}',
    '{"sql": "UPDATE u SET password = crypt($1, $2) -- the user\'s", "params": ["«secret:x9-Tq»"]}',
    '{"prompt": "Please update the values for the password?", "args": ["--verbose"]}',
    '{"model": "m", "logprobs": true, "top_logprobs": 5}',
    '{"columns": ["plan", "seats"], "rows": [["gold", 5], ["silver", 2]], "grid": [["a", "b"], ["c", "d"]]}',
    '{"sql": "SELECT * FROM c WHERE plan = ? AND lower(surname) LIKE ?", "params": ["gold", "«person:Jo»"]}',
    '{"values": ["«address:Bath»", "gold"], "text": "UPDATE c SET plan = $2 WHERE city = $1::text"}',
    '{"query": "insert into c (at, surname) values (now(), %s)", "args": [["«person:Jo»"], ["«person:Al»"]]}',
    '{"prompt": "Can you select a city?", "args": ["fast"]}',
    '[["account_id", "«account:zorb_labs»"], ["seats", 5], ["password", "«secret:window»"]]',
    '[["password", "«secret:window»"], ["plan", "gold"]]',
    '{"items": [["order_id", "«order:XKQPZB»"]], "group_by": ["account_id", "plan_sku"]}',
    '[["Authorization", "«secret:x9Tq-zz»"], ["Content-Type", "json"], ["Host", "api"]]',
    '{"values": [["city", "plan", 2024], ["«address:Bath»", "gold", 5]]}',
    '{"sql": "SELECT 1 FROM c WHERE LOWER (city) = LOWER (?)", "params": ["«address:Ely»"]}',
    '{"resultSetMetaData": {"rowType": [{"name": "N"}, {"name": "CITY"}]}, "data": [[1, "«address:Ely»"]]}',
    '{"sql": "INSERT INTO u (n, city) VALUES (?, ?)", "params": [[1, "«address:Ely»"], [2, null], "9 more"]}',
    '{"sql": "SELECT tags[:0] FROM u WHERE city = $1", "params": ["«address:Ely»"]}',
    '{"order_by": ["account_id", "DESC"], "sort": [["order_id", "asc"]]}',
    '{"last_name": "«person:DATE»"}',
    '{"values": [["city", "qty"], ["«address:Bath»", 5]]}',
    '{"values": [["Customers"], [], ["id", "account_id", "n"], [1, "«account:4471902»", 2]]}',
    '{"sql": "SELECT 1 FROM c WHERE plan = @p0 AND account_id = @p1", "params": ["gold", "«account:71»"]}',
    '{"sql": "SELECT 1 FROM c WHERE account_id = ANY($1)", "params": [["«account:71»", "«account:72»"]]}',
    '{"sql": "SELECT 1 FROM c WHERE sku = ANY($1) AND city = $2", "params": [["a", "b"], "«address:Ely»"]}',
]
TEXTS = [
    "{'columns': ['surname', 'plan', 'n'], 'rows': [('«person:Jo»', 'gold', 1), Row('«person:Al»', 'x', 2)]}",
    "failed\n[SQL: INSERT INTO c (plan, surname) VALUES (?, ?)]\n[parameters: ('gold', '«person:Jo»')]\nSee",
    "execute: SELECT 1 FROM c WHERE plan = $1 AND city = $2\n"
    "DETAIL:  parameters: $1 = 'x', $2 = '«address:Bath»'",
    "DETAIL:  Key (plan, lower(surname::text))=(gold, «person:Jo») already exists.",
    "WHERE lower(surname) = '«person:jo»' OR surname NOT LIKE '%«person:Al»%' OR plan <> 'gold'",
    "where city in ('«address:Bath»', '«address:Ely»') and plan in ('gold')",
    " surname | plan\n---------+------\n «person:Jo»      | gold\n(1 row)",
    "+---------+------+\n| surname | city |\n+---------+------+\n| «person:Jo» | «address:Ely» |\n+--+\n",
    "┌─────────┬───┐\n│ surname │ n │\n│ varchar │ int32 │\n├─────────┼───┤\n│ «person:Jo»  │ 1 │\n└──┘",
    "   id first_name  plan\n0   1     «person:Jo Ann»  gold\n1  22         «person:Al»   tin\n\nDone",
    "plan    last name    n\r\n------  ---------  ---\r\ngold    «person:Ng»           1\r\n",
    "surname      «person:Jo»\nplan       gold\nName: 0, dtype: object",
    "<table><tr><th></th><th>Surname</th><th>Plan</th></tr>"
    "<tr><th>0</th><td>«person:Jo»</td><td>gold</td></tr></table>",
    ",id,city\n0,1,«address:Ely»\n1,2,«address:Bath»\n",
    'note,count(*),city\n"a ""b"",\nc",1,«address:Ely»\nodd\n"[\'a\']",2,«address:Bath»\n',
    "INSERT INTO c (meta, id, city) VALUES ('{\"a\": 1}', gen_random_uuid(), '«address:Ely»')",
    "            city  n\naccount_id         \n«account:4471902»     «address:Bath»  1\n",
    "   account_id    n\n0     «account:4471902» -1.5\n1   «account:4471920».0    2\n2         NaN    3",
    "0    «account:4471902»\n1    «account:71»\nName: account_id, dtype: int64\n"
    "That is all of them, as far as I see.",
    "┌───┬──────┐\n│ n ┆ city │\n│ --- ┆ --- │\n│ i64 ┆ str │\n╞═══╪══════╡\n│ 1 ┆ «address:Ely»  │\n└──┘",
    "-[ RECORD 1 ]--\ncity | «address:Ely»\nplan | gold\n",
    "| Column | Type |\n|---|---|\n| password | varchar(255) |",
    "id,city\n1,«address:Ely»\nAnd then:\naccount_id,n\n«account:71»,2\n",
    "INSERT INTO c (note, city, pin) VALUES ('it\\'s', '«address:Ely»', '«secret:x9Tq()»')",
    "password = '«secret:lanternx()»'",
    "-[ RECORD 1 ]--\ncity | «address:Bath»\n\nid,city\n1,«address:Ely»\n",
    "               0     1\nfirst_name    «person:Xq»    «person:Ab»\nplan        gold   tin\n",
    "Thanks for your phone  call\nIt was good to hear from you.  Bye\n",
    "| Field | Value |\n|---|---|\n| password | «secret:window» |\n| last_name | «person:li» |\n",
    "| password | «secret:window» |",
    "INSERT INTO u (plan, city, n) VALUES (\n  'gold', -- the user's, (maybe\n  '«address:Ely»', 1)",
    "INSERT INTO u (plan, account_id) VALUES ('gold' -- a plan\n, /* :] */ «account:71» /* id */)",
    "INSERT INTO u (n, city) VALUES (1, '«address:Ely»') (2, '«address:Bath»'), -- more\n"
    "(3, '«address:Xanth»')",
    'password: "«secret:{x9.Tq»"',
    "id,city\r1,«address:Ely»\r",
    "account_id\trevenue_q1\r\n«account:4471902»\t5\r\n",
    "id,surname,note\n1,«person:Zorb»,a,b\n2,«person:Vex»\n",
    "INSERT INTO u(n,city,m) VALUES(1,'«address:Ely»',2);\nINSERT INTO u(n,city,m) VALUES(3,NULL,4);\n",
    "surname,plan,n\n«person:Quib»,gold,1\n,wrong address\n«person:Vex»,tin,2\n",
    "id,plan,city\n1,gold,«address:Ely»\nid,surname\n1,«person:Quib»\n",
    "| Metric | Value |\n|---|---|\n| Rows | 2 |\n\n| City | 2024 |\n|---|---|\n| «address:Xanth» | 5 |\n",
    "id,plan,city\n1,gold,«address:Xanth»\n\nRef,Surname,2024\n7,«person:Quib»,5\n",
    "city,n\n«address:Bath»,1\n\nPlan,Total\nGold,5\n",
    "| Unnamed: 0 | Unnamed: 1 | |\n| --- | --- | --- |\n| id | surname | n |\n| 1 | «person:Quib» | 2 |\n",
    "Customers, by plan\n---------\nid,surname\n1,«person:Quib»\n",
    "\tid\tsurname\n\t1\t«person:Quib»\n",
    "id,surname\n1, «person:Quib»\n...\n2, «person:Zorb»\n",
    "Address, City, Zip\n\nOnce you have those, send them over, and I will update it.\n",
    "pin    «secret:123»\naccount_id   «account:902»\ndtype: int64",
    "first_name  VARCHAR(50),\nor\npassword  Rotate creds\n",
    "<table><tr><th>Password</th><td><span>{{ form.password }}</span></td></tr></table>",
    "INSERT INTO u (note, city) VALUES ('Check (all) Values (x)', '«address:Xanth»')",
    "INSERT INTO u (n, city) VALUES (1, '«address:Xan»\nError: table is locked. Retry later.",
    "INSERT INTO u (n, password) VALUES (1, ...\nIt doesn't work, sorry.",
    "INSERT INTO u (password, city) VALUES (crypt($2, gen_salt('bf')), (SELECT c FROM a WHERE p = 'gold'))",
    'import (\n\t"acme/credentials"\n\n\t"acme/x9tq"\n)\n\t// the password\n\treturn x9tq\n',
    "  Addr\tentry;\t/* where */\n  Off\tphoff;\t/* how far */\n",
    "\tcity\n0\t«address:Ely»\n",
    "USER         PID %CPU COMMAND\nroot           1  0.0 init\n",
    "plan        gold\ncity        «address:Xanth»\ntoken       Manage the tokens\n",
    "plan\tgold\r\nAccount ID\t«account:4471902»\r\n",
    "            n\nFirst Name   \n«person:Quib»        2\n",
    "WHERE city\nIN (N'«address:Ely»') or surname Like '«person:Ng»%'",
    'id,,Date of last order placed,city,note\n1,,"a,b" ,«address:Ely»,x\n2,,,«address:Bath»\n',
    "id;total, net;city\n1;1,5;«address:Ely»\n",
    "| total, net | city | n |\n|---|---|---|\n| a \\| b | «address:Ely» | 1 |\n",
    " city \n------\n «address:Ely»\n «address:Bath»\n(2 rows)\n",
    "<table><tr><th>City</th><td><b>«address:Ely»</b></td></tr><tr><th>Plan</th><td>gold</td></tr></table>",
    'WHERE city = $1 LIMIT $2  [["city", "«address:Xanth»"], ["LIMIT", 1]]',
    "setting,value,since\npassword,«secret:window»,2020\nplan,gold,2021\ncity,«address:Ely»,2022\n",
    "+------+---+\n| city | n |\n+------+---+\n| «address:bath» | 1 |\n+------+---+",
    "| Column | Type |\n|---|---|\n| password | TEXT |\n| city | text |\n| birth_date | date |\n"
    "| dob | DATE |",
    'id,note,account_id\n1,"hi,«account:71»\n2,ok,«account:72»\n3,bye",«account:73»\n',
    "id,account_id,channel\n1,«account:71»,web\n...\n8,«account:72»,phone\n9,«account:73»,web\n",
    "id,note,account_id\n1,late, again,«account:71»\n8,wrong address,«account:72»\n",
    "\ufeffid,account_id,total (€)\r\n1,«account:71»,3\r\n",
    "id,account_id,P&L [k]\n\n1,«account:71»,2\n\n\n2,«account:72»,2\n\nWell, that is, all.",
    "id,account_id,n\r\r\n1,«account:71»,2\r\r\n2,«account:72»,2\r\r\n",
    "id, account_id, city\n1, «account:71», «address:Ely»\n",
    "| city | n | m |\n|--|--|--|\n| «address:Ely» | 1 | 2 |\n\n"
    "| Tarif | n | m |\n|--|--|--|\n| Gold | 1 | 2 |",
    "   id  account_id  \\\n0   1     «account:4471902»   \n\n   city\n",
    "\ufeff   id  account_id\n0   1     «account:4471902»\n",
    "id  account_id\n0   1     «account:4471902»\n..  ..        ...\n",
    "Result:    id  account_id\n0   1     «account:4471902»\n1   2     «account:4471920»",
    "account_id\n«account:4471902»    1\n«account:4471920»    2\nName: n, dtype: int64",
    "city\n«address:Bath»    12\nName: count, dtype: int64",
    "id            0\nfirst_name    0\ncity          2\ndtype: int64",
    "type User struct {\n\tPassword  string\n\tCreated   time.Time\n}\n",
    "Insert Into u (at, password) Values (DATE '2024-01-01', crypt('«secret:x9-Tq»', gen_salt('bf')))",
    "INSERT INTO u (a, b, c, city) VALUES (ARRAY[1, 2], 'x'::timestamp with time zone, 'the kids\\' room',"
    " '«address:Ely»'),\r\n  (1, INTERVAL '1' DAY, \"a, b\", '«address:Bath»'); SELECT (1, 2, 3, 4)",
    "INSERT INTO u (n, city) VALUES (1, '«address:Ely»'), (2, ...\n"
    "INSERT INTO u (account_id, n) VALUES ( «account:71» , 2)",
]


@pytest.mark.parametrize("template", OBJECTS)
def test_in_a_span(mask, template):
    raw, expected = marked(template)
    assert mask.attributes({"result": json.loads(raw)}) == {"result": json.loads(expected)}


@pytest.mark.parametrize("template", OBJECTS + TEXTS)
def test_in_text(mask, template):
    raw, expected = marked(template)
    assert mask(raw) == expected


def test_columns_that_are_objects_count_in_a_long_result_too(mask):
    result = {"fields": [{"name": "plan"}, {"name": "surname"}], "rows": [["gold", "Ng"]] * 200}
    assert json.loads(mask(json.dumps(result)))["rows"] == [["gold", placeholder("person", "Ng")]] * 200


def test_a_heading_is_no_reason_to_keep_or_to_drop(policy_file):
    mask = Masking(load_policy(policy_file("fields: {'**.note': drop}")), ScriptedRecogniser("Zelda"))
    result = {"columns": ["note", "sku", "label", "date"], "rows": [["hi", "x", "Zelda", "1974-02-05"]]}
    (row,) = json.loads(mask(json.dumps(result)))["rows"]
    assert row == ["hi", "x", placeholder("person", "Zelda"), placeholder("dob", "1974-02-05")]


def test_an_allowlist_drops_all_of_a_row():
    result = '{"columns": ["plan", "surname", "n"], "rows": [["gold", "Ng", 1]]}'
    assert json.loads(Masking(load_policy("strict"))(result))["rows"] == [[]]


def test_parameters_in_attributes(mask):
    masked = mask.attributes(
        {
            "db.query.parameter.0": "gold",
            "db.query.parameter.1": "Ng",
            "db.query.text": "SELECT * FROM c WHERE plan = ? AND surname = ?",
            "db.statement.parameters": "('tin', 'Oh')",
        }
    )
    assert masked["db.query.parameter.0"] == "gold"
    assert masked["db.query.parameter.1"] == placeholder("person", "Ng")
    assert masked["db.statement.parameters"] == f"('tin', '{placeholder('person', 'Oh')}')"


@pytest.mark.parametrize(
    ("statement", "columns"),
    [
        ("SELECT a FROM t WHERE b = 'why?' AND c IN (?, ?) AND d BETWEEN ? AND ? LIMIT ?", "c c d d LIMIT"),
        ("INSERT INTO t (a, b) VALUES (f(?, 1), ?), (?, ?) ON CONFLICT (a) DO UPDATE SET c = ?", "a b a b c"),
        ('DELETE FROM t WHERE "t"."b" = :2 OR `a` = :1', "a b"),
        ("UPDATE t SET a = md5(?); UPDATE t SET b = ?", "a b"),
    ],
)
def test_each_parameter_has_its_column(statement, columns):
    assert bound_columns(statement) == dict(enumerate(columns.split()))


def test_log_probabilities_do_not_spell_out_what_was_masked(mask):
    def about(token):
        return {"token": token, "logprob": -0.5, "bytes": list(token.encode())}

    tokens = [about(t) | {"top_logprobs": [about(t)]} for t in ("Mail", " jo", "@exam", "ple.org", " now")]
    reply = {"logprobs": {"content": tokens}, "file": {"bytes": 20}}
    masked = json.loads(mask(json.dumps(reply)))
    pieces = ["Mail", " " + placeholder("email", "jo@example.org"), "", "", " now"]
    assert masked == reply | {"logprobs": {"content": [{"token": t, "logprob": -0.5} for t in pieces]}}


@pytest.mark.parametrize("around", ["{}", "response: {}", "{:.150}"])
def test_tokens_with_probabilities_are_read_joined(mask, around):
    tokens = [{"token": token, "logprob": 0} for token in ("jo", "@", "example", ".org", "!", "?")]
    masked = mask(around.format(json.dumps({"logprobs": tokens})))
    assert placeholder("email", "jo@example.org") in masked
    assert "example" not in masked


def test_flattened_log_probabilities(mask):
    raw = {}
    for number, token in enumerate(("jo@", "example", ".org")):
        at = f"llm.logprobs.content.{number}"
        raw |= {
            f"{at}.token": token,
            f"{at}.bytes": list(token.encode()),
            f"{at}.top_logprobs.0.token": token,
        }
    assert list(mask.attributes(raw).values()) == [placeholder("email", "jo@example.org"), "", ""]
