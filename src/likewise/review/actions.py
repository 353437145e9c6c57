"""What the page may ask of a session, and the answers."""

from dataclasses import dataclass, field
from typing import Any

from likewise.errors import InputError
from likewise.review.journal import Event
from likewise.review.ledger import AUDIT, CHECK, LABEL
from likewise.review.search import Filter
from likewise.review.session import Session

CARD_VIEWS = (LABEL, "group", AUDIT, CHECK)
EDIT_FIELDS = {"name", "to", "description"}
CONFLICT = "Another tab had just decided on that row, so yours was not kept. You can change it under Rows."


@dataclass(frozen=True)
class Request:
    tab: str
    id: str = ""  # of the event that it makes, so that sending it twice does no harm
    view: str = ""
    open: list[str] = field(default_factory=list)  # keys of the rows to show next
    columns: list[int] = field(default_factory=list)
    mode: str = LABEL
    rows: list[dict[str, Any]] = field(default_factory=list)
    undo: str = ""
    edit: dict[str, str] = field(default_factory=dict)
    verdicts: list[dict[str, str]] = field(default_factory=list)
    filter: dict[str, Any] = field(default_factory=dict)


def show(session: Session, asked: Request) -> dict[str, Any]:
    view = session.first_view(asked.view)
    if view == CHECK:
        session.find_suspects()
    card = session.card(view, asked.open, asked.columns) if view in CARD_VIEWS or asked.open else None
    return {"view": view, "card": card} | summary(session, asked)


def summary(session: Session, asked: Request) -> dict[str, Any]:
    return {"review": session.summary(asked.tab)}


def search(session: Session, asked: Request) -> dict[str, Any]:
    return {"found": session.search(Filter(**asked.filter, columns=asked.columns))}


def decide(session: Session, asked: Request) -> dict[str, Any]:
    if not (asked.id and asked.tab and asked.rows and asked.mode in (LABEL, AUDIT, CHECK)):
        raise InputError("A decision needs an id, a tab, a mode and rows. Reload the page.")
    kept = session.decide(asked.id, asked.tab, asked.mode, asked.rows)
    return show(session, asked) | ({} if kept else {"error": CONFLICT})


def edit(session: Session, asked: Request) -> dict[str, Any]:
    if not (asked.id and {"name"} <= set(asked.edit) <= EDIT_FIELDS):
        raise InputError("An edit needs an id and a label's name. Reload the page.")
    session.record(Event(asked.id, asked.tab, edit=asked.edit))
    return summary(session, asked)


def settle(session: Session, asked: Request) -> dict[str, Any]:
    if not (asked.id and asked.verdicts and all({"name"} <= set(one) <= EDIT_FIELDS for one in asked.verdicts)):
        raise InputError("A verdict needs an id and a proposal's name. Reload the page.")
    session.record(Event(asked.id, asked.tab, verdicts=asked.verdicts))
    if not session.ledger.proposals:
        session.catch_up()  # so that the first row already has suggestions
    return summary(session, asked)


def undo(session: Session, asked: Request) -> dict[str, Any]:
    """The undone rows come back as the person had left them."""
    event = session.undo(asked.id, asked.tab, asked.undo)
    if not (event and event.rows):
        return show(session, asked)
    view = "group" if event.mode == LABEL and (len(event.rows) > 1 or asked.view == "group") else event.mode
    view = asked.view if asked.view == "rows" else view
    card = session.card(view, [row["key"] for row in event.rows], asked.columns) or {}
    return {"view": view, "card": card | {"undone": event.rows[0].get("label")}} | summary(session, asked)


def write(session: Session, asked: Request) -> dict[str, Any]:
    return {"message": session.write()} | summary(session, asked)


ACTIONS = {action.__name__: action for action in (show, summary, search, decide, edit, settle, undo, write)}
