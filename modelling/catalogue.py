"""Every model by name, with what it needs and can do. None is imported until it is used."""

import logging
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from knockon.portfolio.errors import InputError

if TYPE_CHECKING:
    from knockon.tabular.contract import Model

AUTO = "auto"
"""Not a model of its own: a blend of those that suit the data."""
BASELINE = "gbdt"
"""What others are compared with. No time budget cuts it short, so `auto` always has a model."""
OWN_FEATURES = "gbdt-own"
"""The baseline without relations, against which the network's worth is measured."""
CHALLENGER = "scorecard"
"""The simple model that every report sets beside the trained one."""
BUDGET_SECONDS = 1800
"""How long `auto` may spend on its candidates, unless the user says otherwise."""
PLUGINS = "knockon.models"
"""The group of entry points through which other packages add models."""

_RESERVED = rf"{AUTO}|{OWN_FEATURES}|features|reasons|folds|.*-(monotone|[0-9]+)"
"""Names that mean something else: a blend, a folder of a saved model, or a model's id."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelSpec:
    """What a model needs and can do. Ask this, and never the model's name or class."""

    path: str
    """Its subclass of `Model`, as "package.module:Class"."""
    summary: str = ""
    """A few words that help to choose it."""
    _: KW_ONLY

    needs_torch: bool = False
    """It trains on the chosen device, so it goes to a GPU worker if there is one."""
    needs_dgl: bool = False
    """DGL is fetched, where it is not installed, before the model is imported."""
    needs_relations: bool = False
    """It has nothing to add in a portfolio without relations, where `auto` leaves it out."""
    needs_peers: bool = False
    """Its panel also joins firms with similar statements."""
    takes_peers: bool = False
    """It has the setting `peers`, and by default hears them where it has no relations."""

    transactions: bool = False
    """It scores transactions as well as firms."""
    embeddings: bool = False
    """It has `Model.embed`."""
    uncertainty: bool = False
    """It has `Model.uncertainty`."""
    adapts: bool = False
    """It has `Model.adapt`."""
    precedents: bool = False
    """It has `Model.identify` and `Model.precedents`."""
    episodes: bool = False
    """It has `Model.episode`, and the settings `shots` and `queries`."""
    row_weights: bool = False
    """It has `Model.weights` and `Model.attributions`."""
    reads_trusted: bool = False
    """It reads `Examples.trusted`, unless its setting `trusted` is false."""
    monotone: bool = False
    """It has the setting `monotone`, under which it respects the known signs."""
    pretrained: bool = False
    """It knows something before it is fitted, so with few defaults `auto` leans on it. It has
    `Model.recognises`."""

    auto: tuple[Literal["firms", "transactions"], ...] = ()
    """What `auto` tries it on."""
    turn: int = 100
    """`auto` starts the lowest first, so that the time budget leaves out the slow ones."""
    fewest_defaults: int = 0
    """`auto` leaves it out of a book of firms with fewer to learn from."""
    folds: int = 5
    """The most models in a bag of it."""
    in_a_bag: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Its settings where `auto` fits it once for each fold."""


_NETWORK: dict[str, Any] = {"fewest_defaults": 50, "folds": 3, "in_a_bag": {"members": 1}}
"""A network's best epoch cannot be told from a few defaults. A bag's folds are its members."""


def _tabular(path: str, summary: str = "", **traits: Any) -> ModelSpec:
    return ModelSpec(f"knockon.tabular.models.{path}", summary, transactions=True, **traits)


def _gnn(path: str, summary: str = "", **traits: Any) -> ModelSpec:
    return ModelSpec(
        f"knockon.gnn.{path}", summary, needs_torch=True, needs_dgl=True, **(_NETWORK | traits)
    )


_signed = partial(_tabular, monotone=True)
_neural = partial(_tabular, needs_torch=True)
_graph = partial(_gnn, embeddings=True, takes_peers=True)
_baseline = partial(_graph, needs_relations=True)
_temporal = partial(_gnn, uncertainty=True)
_FIRMS, _BOTH = ("firms",), ("firms", "transactions")

MODELS = {
    "gbdt": _signed(
        "gbdt:Gbdt",
        "boosted trees, in seconds",
        auto=_BOTH,
        turn=1,
        in_a_bag={"learning_rate": 0.08, "patience": 60, "feature_fraction": 0.3, "thinning": 100},
    ),
    "logistic": _signed("logistic:Logistic", "simple and quick", auto=_BOTH, turn=2),
    "scorecard": _signed("scorecard:Scorecard", "can be checked by hand"),
    "reference": ModelSpec(
        "knockon.tabular.models.reference:Reference",
        "ships fitted, for no defaults or few",
        monotone=True,
        pretrained=True,
        auto=("firms",),
        turn=2,
    ),
    "catboost": _signed(
        "oblivious:CatBoost",
        auto=_BOTH,
        turn=5,
        fewest_defaults=10,
        folds=3,
        in_a_bag={"learning_rate": 0.15, "patience": 40, "bins": 48},
    ),
    "extra-trees": _signed(
        "extra_trees:ExtraTrees",
        auto=_BOTH,
        turn=4,
        in_a_bag={"trees": 40, "feature_fraction": 0.2, "thinning": 10},
    ),
    "tabm": _neural("neural.tabm:TabM", auto=_BOTH, turn=6, fewest_defaults=50),
    "maml": _neural("neural.maml.model:Maml", adapts=True, auto=("transactions",), turn=3),
    "protonet": _neural(
        "neural.protonet.model:ProtoNet",
        adapts=True,
        embeddings=True,
        precedents=True,
        episodes=True,
    ),
    "ametaw": _neural("neural.ametaw.model:AMetaW", row_weights=True, reads_trusted=True),
    "hgnn-ebp": _graph(
        "models.hgnn_ebp:HgnnEbp",
        "learns from the network",
        needs_relations=True,
        auto=_FIRMS,
        turn=16,
        in_a_bag={"members": 1, "patience": 10, "trees": False},
    ),
    "tgcn": _temporal(
        "temporal.models:Tgcn",
        "reads years of statements",
        needs_peers=True,
        auto=_FIRMS,
        turn=15,
        in_a_bag={"members": 1, "contrast": 0, "patience": 3},
    ),
    "lstm": _temporal("temporal.models:Lstm"),
    "gcn": _baseline("models.baselines:Gcn"),
    "gat": _baseline("models.baselines:Gat"),
    "rgcn": _baseline("models.baselines:Rgcn"),
    "han": _baseline("models.baselines:Han"),
    "hgt": _baseline("models.baselines:Hgt"),
}
"""Knockon's own models. `specs` adds those of plugins."""


def specs() -> dict[str, ModelSpec]:
    """Every model that can be used here. A faulty plugin is left out, with a warning."""
    found = dict(MODELS)
    for name in sorted(entry_points(group=PLUGINS).names):
        try:
            found[name] = _plugin(name)
        except InputError as error:
            log.warning("%s", error)
    return found


def spec_of(name: str) -> ModelSpec:
    """Of one model, so not of `auto`."""
    return MODELS.get(name) or _plugin(name)


def check_model_name(name: str) -> None:
    """Refuse a name that a user gave, unless it is `auto` or a model that can be used here."""
    if name not in (AUTO, *MODELS) and name in entry_points(group=PLUGINS).names:
        _plugin(name)
    elif name not in (known := [AUTO, *specs()]):
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(known)}.")


def model_class(name: str) -> "type[Model]":
    from knockon.tabular.contract import Model

    spec = spec_of(name)
    if spec.needs_dgl:
        import_module("knockon.gnn.backend")
    if name in MODELS:
        return resolve_name(spec.path)
    try:
        found = resolve_name(spec.path)
    except (Exception, SystemExit) as error:
        raise InputError(f"The model {name!r} cannot be imported: {error!r}") from error
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise InputError(f"The model {name!r} is {spec.path}, and not a knockon.models.Model.")
    return found


def check_monotone(name: str) -> None:
    if name != AUTO and not spec_of(name).monotone:
        able = [AUTO, *(model for model, spec in specs().items() if spec.monotone)]
        raise InputError(f"{name} cannot be made monotone. These can: {', '.join(able)}.")


def _plugin(name: str) -> ModelSpec:
    points = list(entry_points(group=PLUGINS, name=name))
    if not points:
        raise InputError(
            f"The model {name!r} comes from a plugin that is not installed here. Install it"
            " beside Knockon and restart the workers (`knockon down`), or use another model."
        )
    plugin = f"The model {name!r} of {' and '.join(sorted(map(_package, points)))}"
    if len(points) > 1:
        raise InputError(f"{plugin} is left out: they clash. Uninstall one, or rename its model.")
    if name in MODELS or re.fullmatch(_RESERVED, name):
        raise InputError(f"{plugin} is left out: Knockon uses that name. Rename the entry point.")
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise InputError(f"{plugin} is left out: name it with a-z, then a-z, 0-9, - and _.")
    try:
        spec = points[0].load()
    except (Exception, SystemExit) as error:
        raise InputError(f"{plugin} cannot be loaded: {error!r}. Mend or uninstall it.") from error
    if not isinstance(spec, ModelSpec):
        raise InputError(f"{plugin} is left out: {points[0].value} is not a ModelSpec.")
    return spec


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module
