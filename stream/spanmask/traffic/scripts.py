"""What the customers and the agent say and do."""

from collections.abc import Callable, Iterator
from random import Random

from spanmask.traffic.people import Customer, Planted, invent_customer
from spanmask.traffic.recording import Call, Conversation, Recorder, Turn

FIXED_START_NANOS = 1_767_225_600 * 10**9  # 2026-01-01
ITEMS = (
    "desk lamp",
    "espresso machine",
    "running shoes",
    "office chair",
    "headphones",
    "rain jacket",
    "tent",
)
PROBLEMS = (
    "arrived with a cracked corner",
    "still has not turned up",
    "is the wrong colour",
    "stopped working after two days",
    "came without the parts shown in the picture",
)
REMARKS = (
    "",
    " This is the second time I have had to write about it.",
    " I need it sorted before the weekend, please.",
    " Sorry if this is the wrong place to ask.",
    " I tried the help pages first, but they did not cover this.",
)


def conversations(
    seed: int = 0, *, unique: bool = False, clock: Callable[[], int] | None = None
) -> Iterator[Conversation]:
    """Conversations without end, the same ones for the same seed.

    With `unique`, no free text is ever repeated, which defeats the cache. `clock` gives each
    conversation's start in nanoseconds; without one they start on a fixed date.
    """
    random = Random(seed)
    start = FIXED_START_NANOS
    while True:
        start = clock() if clock else start + 10**9
        customer = invent_customer(random, unique)
        topics = random.sample(TOPICS, random.randint(1, 4))
        script = [greeting(random, customer), *(topic(random, customer) for topic in topics)]
        yield Recorder(random, customer, start, unique).record(script)


def story(*, bug: bool = True, start_nanos: int = FIXED_START_NANOS) -> Conversation:
    """Three turns about account 4471902. With `bug`, the third passes 4471920 and so finds no invoices."""
    customer = Customer(
        name="Marta Okonkwo",
        email="marta.okonkwo@example.com",
        phone="+44 20 7946 0958",
        street="14 Harbour Lane",
        city="Bristol",
        account="4471902",
        order="8830215",
        card="4111111111111111",
        iban="DE89370400440532013000",
        relative="Daniel Okonkwo",
    )
    invoices = [{"month": "March", "amount": 49.0}, {"month": "March", "amount": 49.0}]
    passed = "4471920" if bug else customer.account
    script = [
        Turn(
            f"Hi, this is {customer.name} ({customer.email}). I think I was charged twice in March.",
            [lookup_account(customer)],
            "Thanks, Marta. I have found your account.",
        ),
        Turn(
            "Which plan am I on?",
            [Call("get_subscription", {"account_id": customer.account}, {"plan": "family", "price": 49.0})],
            "You are on the family plan, at 49.00 a month.",
        ),
        Turn(
            "And what did you bill me in March?",
            [Call("list_invoices", {"account_id": passed, "month": "March"}, [] if bug else invoices)],
            "I can find no invoices for March."
            if bug
            else "You were billed twice. I will refund one charge.",
        ),
    ]
    conversation = Recorder(Random(f"story {bug}"), customer, start_nanos, unique=False).record(script)
    if bug:
        conversation.planted.append(Planted("account", passed))
    return conversation


def lookup_account(customer: Customer) -> Call:
    account = {
        "account_id": f"ACCT-{customer.account}",
        "customer_name": customer.name,
        "billing_address": f"{customer.street}, {customer.city}",
        "contact_email": customer.email,
        "status": "active",
    }
    return Call("lookup_account", {"email": customer.email}, account)


def price(random: Random) -> float:
    return random.randrange(500, 40_000) / 100


def greeting(random: Random, customer: Customer) -> Turn:
    opening = random.choice(("Hello, my name is", "Hi, this is", "Good morning, I am", "Hi there, it's"))
    return Turn(
        f"{opening} {customer.name} and I need help with my account. My e-mail is {customer.email}.",
        [lookup_account(customer)],
        f"Thank you, {customer.name.split()[0]}. I have your account open. What can I do for you today?",
    )


def order_problem(random: Random, customer: Customer) -> Turn:
    item, days, order = random.choice(ITEMS), random.randint(2, 9), f"ORD-{customer.order}"
    details = {"order_id": order, "status": "shipped", "items": [{"item": item, "price": price(random)}]}
    return Turn(
        f"The {item} from order {order} {random.choice(PROBLEMS)}.{random.choice(REMARKS)}",
        [
            Call("get_order", {"order_id": order}, details),
            Call("send_replacement", {"order_id": customer.order, "item": item}, {"days": days}),
        ],
        f"I am sorry about the {item}. A replacement for {order} will reach you within {days} working days, "
        "and there is nothing more that you need to do.",
    )


def double_charge(random: Random, customer: Customer) -> Turn:
    amount = price(random)
    invoices = [{"amount": amount, "status": "paid"}, {"amount": amount, "status": "paid"}]
    return Turn(
        f"You took {amount:.2f} twice from my card {customer.card}.{random.choice(REMARKS)}",
        [Call("list_invoices", {"account_id": int(customer.account)}, invoices)],
        f"You are right: I can see two payments of {amount:.2f}. I have asked billing to return one of them.",
    )


def refund(random: Random, customer: Customer) -> Turn:
    amount, fails = price(random), random.random() < 0.2
    arguments = {"account_id": customer.account, "iban": customer.iban, "amount": amount}
    error = f"the bank refused the transfer to {customer.iban} for ACCT-{customer.account}" if fails else ""
    return Turn(
        f"Please send my refund of {amount:.2f} to {customer.iban} instead of the card.",
        [Call("issue_refund", arguments, None if fails else {"status": "sent"}, error)],
        "The bank refused the transfer, so I have passed this to a supervisor."
        if fails
        else f"Done. {amount:.2f} is on its way and should show within three working days.",
    )


def delivery(random: Random, customer: Customer) -> Turn:
    relation = random.choice(("sister", "brother", "neighbour", "partner", "colleague"))
    note = f"Leave the parcel with {customer.relative} if nobody answers."
    return Turn(
        f"I will be away, so can my {relation} {customer.relative} sign for it at {customer.street}?",
        [Call("add_delivery_note", {"order_id": f"ORD-{customer.order}", "note": note}, {"saved": True})],
        f"Yes. The driver now knows that {customer.relative} may sign for the parcel.",
    )


def callback(random: Random, customer: Customer) -> Turn:
    when = f"{random.choice(('Monday', 'Tuesday', 'Thursday', 'Friday'))} at {random.randint(9, 17)}:30"
    return Turn(
        f"Could someone call me on {customer.phone}? {when} would suit me best.",
        [Call("book_callback", {"phone": customer.phone, "when": when}, {"booked": True})],
        f"Of course. A colleague will call {customer.phone} on {when}.",
    )


def returns_question(random: Random, _: Customer) -> Turn:
    item = random.choice(ITEMS)
    return Turn(
        f"How long do I have to return the {item} if I change my mind?",
        [],
        f"You have thirty days from delivery. Keep the packaging of the {item}, print the label from the "
        "orders page and drop the parcel at any post office. We refund you once it has been checked.",
    )


TOPICS = (order_problem, double_charge, refund, delivery, callback, returns_question)
