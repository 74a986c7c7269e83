"""Setting a firm's final grade in place of the model's."""

from knockon.graphstore.connection import Store
from knockon.graphstore.portfolios import Portfolio
from knockon.graphstore.results import audit, proposals
from knockon.graphstore.results.audit import Decision
from knockon.graphstore.results.publication import Publication
from knockon.portfolio.errors import Forbidden, InputError, NotFound
from knockon.portfolio.standing import DEFAULT


def model_grade(store: Store, portfolio: Portfolio, entity: str) -> str:
    """Refuses a firm that has no grade to override."""
    found = store.run(
        "MATCH (e:Entity {_owner: $owner, id: $id}) RETURN e.grade, e.standing = $default",
        owner=portfolio.owner,
        id=entity,
        default=DEFAULT,
    )
    if not found:
        raise NotFound(f"There is no entity {entity!r} in {portfolio.name}.")
    grade, has_defaulted = found[0]
    if grade is None or has_defaulted:
        cause = "has defaulted" if has_defaulted else "has no grade from the active model"
        raise InputError(f"{entity!r} {cause}, so there is no grade to override.")
    return grade


def override(publication: Publication, entity: str, grade: str | None, decision: Decision) -> None:
    """With None, give the grade back to the model."""
    portfolio = publication.portfolio
    if not proposals.is_cleared(publication, decision):
        raise Forbidden(f"In {portfolio.name}, a second person now approves overrides.")
    details = {"model": portfolio.active_model, "id": entity, "grade": grade}
    details["model_grade"] = model_grade(publication.store, portfolio, entity)
    publication.in_the_switch.append(
        lambda: publication.writer.run(
            "MATCH (e:Entity {_owner: $owner, id: $id}) MATCH (n) WHERE id(n) = $entry "
            "CREATE (e)-[:HAS]->(n) SET e._override = $grade, "
            "e.final_grade = coalesce($grade, e.grade)",
            id=entity,
            entry=audit.append(publication, decision, **details),
            grade=grade,
        )
    )
