import pytest

from tests.engine.masking import Masking, marked

JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.c2lnbmF0dXJlMTIz"
FOUND = [
    "write to «email:jo.ann+x@mail.example.org», or '«email:o'neil@example.ie»'.",
    "«email:józef@przykład.pl» «email:b@example.org»",
    "请联系«email:li@example.cn»谢谢",
    "it is «email:jane at example dot com» or «email:jane[at]example.com»",
    "«account:ACCT-4471902» then «order:ORD-88213345», invoice_«order:ORD-1234».pdf",
    "my account number is «account:447 1902».",
    "GET /accounts/«account:4471902»/parcels",
    "**Order ID:** «order:#W2702727»",
    "my user id is «user_id:mia_li_3668»",
    "ring «phone:+44 20 7946 0958» 10 am, or «phone:(415) 555-0122 x12»",
    "«phone:+49 (0)30 901820», «phone:+55 (11) 90066-6285»",
    "you can reach her on «phone:98290 94151».",
    "my number is «phone:4155550122»",
    "«phone:06 39 98 81 84» / «phone:415.555.0122»",
    "电话«phone:13959151767»",
    "card «card:4111 1111 1111 1111» 12/26 cvv «secret:123»",
    "«card:3782 822463 10005» and «card:5555555555554444»",
    "card number «card:4111111111111112»",
    "pay «iban:DE89 3704 0044 0532 0130 00» now, or «iban:gb82west12345698765432» later",
    "IBAN «iban:DE00370400440532013000» has a typo",
    "«national_id:514-69-0360», «national_id:AB 12 34 56 C», «national_id:12345678Z»",
    "CPF «national_id:390.533.447-05», passport number «national_id:X1234567»",
    "from «ip:203.0.113.87»:8080 and «ip:2001:db8::1»",
    "born on «dob:3rd of May 1980»; DOB «dob:16/05/1958»",
    "It's «dob:16 May 1958».",
    "生日«dob:1990年5月16»日",
    "her birthday is «dob:July 6»",
    "«address:221B Baker Street», London «address:NW1 6XE»",
    "«address:Hauptstraße 12» or «address:4, chemin de Diaz» or «address:ul. Długa 5»",
    "postcode «address:51-339». Springfield, IL «address:62701»",
    f"Authorization: Bearer «secret:{JWT}»",
    "Cookie: «secret:sid=abc123; theme=dark»",
    "key «secret:sk-proj-abcdefghij1234567890ABCD» and «secret:AKIAIOSFODNN7EXAMPLE»",
    "my password is «secret:hunter2»!",
    "password: «secret:correct horse»",
    "Server=db;Password=«secret:hunter2»;Database=shop",
    "«secret:-----BEGIN RSA PRIVATE KEY-----\nMIIEow\n-----END RSA PRIVATE KEY-----» ok",
    r"/home/«os_user:jdoe»/app.py and C:\Users\«os_user:nancy»\temp",
    "data:image/png;base64,«media:iVBORw0KGgo+5274180933665026/QmFy==»",
    "UPDATE c SET last_name = '«person:O''Brien⇒O'Brien»' WHERE account_id = «account:4471902» AND tel = $1",
    "INSERT INTO c (surname, at, acct_no) VALUES ('«person:Jo»', now(), «account:71»), ('«person:Al»', 0, ?)",
    "«iban:BE68539007547034» «iban:BE71096123456769», PO12 «iban:DE89370400440532013000»",
    "exp 1227 «card:4111 1111 1111 1111», «card:5555555555554444».0",
    "«phone:020 7946 0958» «phone:020 7946 0959»",
    "call «phone:415-555-2671» «phone:415-555-2672»",
    "«phone:98765 43210» or «phone:0049 30 12345678» or «phone:8 (916) 123-45-67»",
    "\x1b[32m«card:4111111111111111»\x1b[0m \x1b[1m«email:jo@example.org»",
    "&lt;«email:jo&#64;example.org⇒jo@example.org»&gt; «email:ja\u200bne@example.org⇒jane@example.org»",
    "_«email:jo@example.org»_ «email:jo@example.org».Thanks, «email:jo@example.org».pdf",
    "«account:ACCT-4471902» 2025-01-02, account «account:4471903» 100 times",
    "The account number on file is «account:4471902» or was it «account:4471920»?",
    "orders «order:5551234» and «order:5551235», order #«order:A1B2C3D4»",
    "Authorization: ApiKey «secret:VnVhQ2ZH» AccountKey=«secret:Eby8/dM0==»;Suffix=x",
    "GITHUB_TOKEN=«secret:abcdef0123456789abcdef» mysql -u root -p«secret:S3cretPw» db",
    "password=«secret:Xy7(q)»",
    "my password is «secret:sunshine».",
    "d.o.b. «dob:4/3/85», DOB:«dob:14MAR1985», dob: «dob:19850304»",
    "| Field | Value |\n|---|---|\n| Account | «account:4471902» |",
    '<parameter name="account_id">«account:4471902»</parameter>',
    "<c><firstName>«person:Jo»</firstName><plan>gold</plan></c>",
    'first_name,plan,zip\r\n«person:Jo»,gold,"«address:90210»"\r\n',
    "| Plan | Account |\n|---|---|\n| gold | «account:4471902» |",
]
LEFT = [
    "export 40286619-3750-2143-b7ce-5d0fa9e3c1ab and 7be0c1fa-d3ae-4c6b-9028-661937502142",
    "at 2026-11-08 21:30:32.123456+00:00 it wrote 4831838208 bytes, 1798891204123",
    "shipped 3 May 2026, 11/04 17:42:09, for 2024-2025",
    "firmware v9.4.1.22, build 10.4.2.117, Chrome/120.0.0.0, pkg==1.2.3.4, 127.0.0.1, ::1",
    "tracking number 4111111111111111, ISBN 978-3-16-148410-0",
    "1,234,567 rows at +37.7749295, 0.4111111111111111 and 100 200 300",
    "a[1::2], std::vector, 12:30:45, logo@2x.png, npm i left-pad@1.2.3",
    "call_Vq7TnR2x9kLm3PzW8bYd4HfJ chatcmpl-4mNwkrOig0YbmaH9jJBTKTg8WgaYW claude-sonnet-4-5-20250929",
    "the password is incorrect. Password: must be at least eight characters long",
    "the bearer of bad news had an account balance of 12000",
    "order 3 more, ORDER BY 2, order 2024-05-15",
    "crm.get(account_id=account_id, user_id=ctx.user_id)\npassword = getpass()\nWHERE account_id = a.id",
    "user: 4471902\nassistant: the tool call 1234567890 shipped on 12/03/2009",
    "my password is wrong.",
    "queued messages 1234567",
    "Email: please write soon",
    "see https://example.com/home/about?sort=recent&q=red+socks",
    "SELECT id FROM c WHERE phone = ? AND last_name = :name",
]


@pytest.fixture(scope="module")
def mask():
    return Masking()


@pytest.mark.parametrize("template", FOUND)
def test_found(mask, template):
    raw, expected = marked(template)
    assert mask(raw) == expected


@pytest.mark.parametrize("text", LEFT)
def test_left_alone(mask, text):
    assert mask(text) == text
