"""What columns are usually called."""

from featrec.data.io.names import plain, stem

_PEOPLE = "customer visitor member client account reader reviewer listener buyer shopper guest player person profile"
_DEVICES = "userpseudo anonymous anon distinct device cookie"
_THINGS = """movie film artist product book article anime track song album hotel business restaurant bookmark paper game
video post story news listing recipe course job show content document page place venue beer wine app"""


def _ids(nouns: str) -> set[str]:
    return {noun + suffix for noun in nouns.split() for suffix in ("id", "ids")}


# For each role, names from the surest to the least sure. Two columns at one level are ambiguous.
USUAL: dict[str, list[set[str]]] = {
    "user": [
        {"user", "uid"} | _ids("user"),
        _ids(_PEOPLE),
        {"username", "users", *_PEOPLE.split()},
        {"session", "sessionid", "email"},
        _ids("household subscriber learner student") | {"customeremail", "useremail", "billingemail"},
        _ids(_DEVICES),
    ],
    "visitor": [_ids(_DEVICES), _ids("visitor fullvisitor client guest"), {"email", "customeremail", "billingemail"}],
    "item": [
        {"item", "iid"} | _ids("item"),
        {"sku", "asin", "stockcode"} | _ids(_THINGS),
        {"isbn", "items", "itemname", *_THINGS.split()},
        {"lineitemsku", "variantsku", "productsku", "itemsku", "productcode", "itemcode", "parentasin"},
    ],
    "rating": [
        {"rating"},
        {"ratings", "stars", "overall", "overallrating", "userrating", "starrating", "bookrating", "feedback"},
        {"score", "reviewscore", "rate", "vote", "grade"},
        {"myrating", "yourrating", "myscore"},
    ],
    "weight": [
        {"weight", "tagweight"},
        {"count", "counts", "plays", "playcount", "listens", "listencount", "quantity", "qty", "frequency"},
        {"clicks", "views", "visits", "purchases", "hours", "playtime", "confidence", "strength"},
        {noun + end for noun in ("lineitem", "item", "product", "order") for end in ("quantity", "qty")},
    ],
    "event": [
        {"event", "eventtype"},
        {"eventname", "action", "interaction", "interactiontype", "behavior", "behaviour"},
    ],
    "timestamp": [
        {"timestamp"},
        {"datetime", "ts", "eventtime", "eventtimestamp", "unixtime", "unixreviewtime", "epoch", "timestampms"},
        {"date", "createdat", "ratedat", "eventdate", "orderdate", "purchasedate", "reviewdate", "invoicedate"},
        {"time", "created", "when"},
    ],
    "position": [{"position"}, {"sequence", "seq", "sequencenumber", "eventorder", "eventindex", "step"}],
    "basket": [
        {noun + end for end in ("id", "no", "number", "")}
        for noun in ("basket", "order", "invoice", "transaction", "cart", "checkout", "session", "visit")
    ],
    "parent": [{"handle", "parent", "parentsku", "parentid", "itemgroupid"}],
    "feature": [{"feature", "featureid", "featurename"}],
    "tag": [{"tag", "aspect", "feature"}, {"tagid", "tagname", "featureid", "keyword"}],
}
KNOWN = {"id", "title", "name", "headline"}.union(
    *(names for role, levels in USUAL.items() if role not in ("basket", "parent") for names in levels),
    (noun + end for noun in ["item", *_THINGS.split()] for end in ("title", "name")),
)
KEYS = {"id"}.union(*USUAL["user"], *USUAL["item"])
SURE = {name for name in KEYS if name in ("user", "item") or name.endswith(("id", "ids"))}
CONTAINERS = {"items", "products", "lineitems", "properties", "ecommerce", "data", "payload", "params", "context"}
"""What the nested part of an event is usually called."""


def inner_names(columns: list[str]) -> dict[str, str | None]:
    """For each nested column. Beside `items.sku`, `items.id` is the id of an order's line."""
    names = {column: _inner_name(column) for column in columns if "." in column}
    lines = {c.rpartition(".")[0] for c, name in names.items() if name in USUAL["item"][1] and not c.endswith(".id")}
    return names | {f"{line}.id": None for line in lines if names.get(f"{line}.id") == "itemid"}


def _inner_name(column: str) -> str | None:
    """What a nested column is called by itself: `sku` for `items.sku`, and `productid` for `products.id`.

    `product.rating` is the product's and not the event's, so it has no such name.
    """
    *_, parent, name = map(plain, column.split("."))
    if name == "id":
        return stem(parent) + "id"
    is_the_events = parent in CONTAINERS - {"items", "products", "lineitems"}
    return name if is_the_events or name.endswith(("id", "sku", "asin", "quantity", "qty")) else None
