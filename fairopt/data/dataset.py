"""From a table and a configuration to the rows that a study works on."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from fairopt.config import StudyConfig
from fairopt.data.costs import Costs, cost_columns
from fairopt.data.encoding import Encoder
from fairopt.data.features import FeatureReader
from fairopt.data.groups import GroupReader, find_references
from fairopt.data.incumbent import read_incumbent, rows_with_a_value
from fairopt.data.inference import tolerating
from fairopt.data.labels import Labels, read_labels
from fairopt.data.missing import declared_codes, without_codes
from fairopt.data.objective import objective_for
from fairopt.data.outcome_words import doubt_about
from fairopt.data.privacy import people_of
from fairopt.data.rows import Rows, strata
from fairopt.data.splits import (
    PART_NAMES,
    TEST,
    TRAIN,
    VALIDATION,
    folds_of,
    read_entities,
    read_split,
    stratified_split,
)
from fairopt.data.table import Table, split_specification
from fairopt.data.text import value_key
from fairopt.errors import InputError, counted
from fairopt.limits import MIN_ROWS
from fairopt.metrics.counts import EACH_VALUE, UNKNOWN, GroupIndex
from fairopt.metrics.spec import MetricSpec

# Below this a fifth of the rows is so noisy that any method is worth fitting again for each fold.
CROSS_FIT_BELOW_ROWS = 3_000
MIN_GROUP_ROWS = 30
_MIN_GROUP_ROWS_AT_A_PINCH = 15


@dataclass(frozen=True)
class Dataset:
    """In a cross-fitted study, `train` and `validation` are the same rows."""

    train: Rows
    validation: Rows
    test: Rows
    encoder: Encoder
    labels: Labels
    spec: MetricSpec
    objective: str
    left_out: dict[str, str]
    notices: list[str]
    incumbent: dict[str, np.ndarray]  # Its decisions on the `val` and `test` rows, if there is one.
    decision_rate: float | None = None  # Stated, or the incumbent's.
    scorer: Scorer | None = None

    @property
    def is_cross_fitted(self) -> bool:
        return self.train is self.validation

    def fingerprint(self) -> str:
        """A hash of the values as read, so that saving the file another way doesn't change it."""
        digest = hashlib.sha256()
        for rows in (self.train, self.validation, self.test):
            codes = np.where(np.isnan(rows.codes), np.inf, rows.codes) + 0.0
            for array in (codes, rows.labels, rows.group_ids, rows.weights, rows.entities):
                digest.update(np.ascontiguousarray(array).data)
            if self.spec.mean_costs:
                digest.update(
                    (rows.costs[:, 2] * np.take(self.spec.mean_costs, rows.labels))
                    .astype(np.float32)
                    .data
                )
        for decisions in self.incumbent.values():
            digest.update(decisions.tobytes())
        for column in self.encoder.columns:
            digest.update(repr(column.levels).encode())
        return digest.hexdigest()


@dataclass(frozen=True)
class StoredReading:
    """How a stored study read its table, which a continued one has to repeat."""

    encoder: Encoder
    left_out: dict[str, str]
    group_index: GroupIndex


class Scorer(Protocol):
    """The user's own estimator, which fills the column `base_score`."""

    fitted: object

    def columns(self, table: Table, usable: list[str]) -> list[str]:
        """Which of the usable columns it reads."""

    def scores(
        self,
        table: Table,
        words: Labels,
        rows: Rows,
        learn_from: np.ndarray,
        folds: np.ndarray,
        notices: list[str],
    ) -> np.ndarray:
        """Each row's score, from a model that never saw the row."""

    def described(self, encoder: Encoder) -> dict[str, Any]:
        """All that can be stored of it."""


def named_columns(config: StudyConfig) -> list[str]:
    """The names by which to recognise a file's header row."""
    rules = [
        *config.sensitive,
        *config.protected,
        *filter(None, [config.incumbent, config.base_score]),
    ]
    return [
        *rules,
        *cost_columns(config.costs),
        *_roles(config).values(),
        *config.categorical,
        *config.numeric,
    ]


def prepare(
    table: Table,
    config: StudyConfig,
    stored: StoredReading | None = None,
    scorer: Scorer | None = None,
) -> Dataset:
    if config.target is None:
        raise InputError("Say which column to predict with --target.")
    if not config.sensitive:
        raise InputError("Say which column holds the groups with --sensitive.")
    notices, written = list(table.notices), table
    reserved, missing = (
        _reserved_columns(table, config, scorer),
        declared_codes(table, config.missing),
    )
    table = replace(without_codes(table, missing), decimal=config.decimal, dates=config.dates)
    words, labels = read_labels(
        table,
        table.find(config.target),
        positive=config.positive,
        negative=config.negative,
        favourable=config.favourable,
        notices=notices,
    )
    notices += doubt_about(words) if config.favourable is None else []
    weights = read_weights(table, config.weight, labels >= 0, notices)
    used = (labels >= 0) & (weights > 0)
    for role, rule in (
        ("incumbent", config.incumbent),
        ("score", not scorer and config.base_score),
    ):
        used = rows_with_a_value(table, rule, role, used, notices) if rule else used
    unused = replace(table, frame=table.frame[~used])
    if not used.all():
        table = replace(table, frame=table.frame[used])
        labels, weights = labels[used], weights[used]
    if len(labels) < MIN_ROWS:
        raise InputError(f"A study needs {MIN_ROWS} rows or more; got {len(labels)} samples.")
    entities = np.arange(len(labels))
    if config.entity:
        entities = read_entities(table.frame[table.find(config.entity)])
    people = people_of(entities)
    known = (
        {value_key(group) for _, group in stored.group_index.names} - {UNKNOWN} if stored else ()
    )
    # A reference within one column is compared within that column, not in the intersection.
    separately = config.separately or any("×" not in text for text in config.reference)
    with_own_values = not stored or any(
        a.name.endswith(EACH_VALUE) for a in stored.group_index.attributes
    )
    group_index, group_ids = GroupReader(table, notices, people, known).read(
        config.sensitive, config.protected, separately, with_own_values
    )
    masks = _divide(table, config, strata(group_index, group_ids, labels), entities, notices)
    _check_both_labels(labels, masks, words)
    if config.fixed_rate and (problem := _why_degenerate(config.fixed_rate, labels, weights)):
        raise InputError(f"At --decision-rate {config.fixed_rate:g} {problem}")
    rows = Rows(
        np.empty((len(labels), 0)),
        labels,
        group_ids,
        weights / weights[masks[TRAIN]].mean(),
        entities,
    )
    needed = []
    if scorer and config.base_score:
        needed = scorer.columns(written, [n for n in table.frame.columns if n not in reserved])
        folds = folds_of(rows[masks[TRAIN]], group_index, config.seed)
        scores = scorer.scores(
            replace(written, frame=written.frame[used]), words, rows, masks[TRAIN], folds, notices
        )
        table = replace(table, frame=table.frame.assign(**{config.base_score: scores}))
        unused = replace(unused, frame=unused.frame.assign(**{config.base_score: 0.0}))
    costs = Costs.read(table, config.costs, labels)
    about_rows = labels, group_index, group_ids, people, masks[TRAIN]
    reader = FeatureReader(
        table, config, reserved, missing, *about_rows, needed, costs.in_hindsight
    )
    if stored and set(reader.names) == {*stored.left_out, *stored.encoder.names}:
        features = reader.as_stored(stored.encoder.columns, stored.left_out)
        encoder = stored.encoder
    else:
        features = reader.read(notices)
        columns = [tolerating(c, unused) if len(unused.frame) else c for c in features.columns]
        encoder = Encoder.fit(columns, features.codes[masks[TRAIN]], people[masks[TRAIN]])
    relative, mean_costs = costs.relative(encoder.names, weights * masks[TRAIN])
    rows = replace(rows, codes=features.codes, costs=relative)
    train = rows[masks[TRAIN]]
    validation = train if masks[VALIDATION] is masks[TRAIN] else rows[masks[VALIDATION]]
    spec = _spec(config, group_index, words, validation, notices)
    spec = replace(spec, mean_costs=mean_costs) if config.costs else spec
    incumbent, rate = {}, config.fixed_rate
    if config.incumbent:
        decisions = read_incumbent(table, config, words, labels, masks[VALIDATION], notices)
        incumbent = {"val": decisions[masks[VALIDATION]], "test": decisions[masks[TEST]]}
        rate = rate or _incumbent_rate(config, incumbent["val"], validation, notices)
    # Stated test rows have no say. Dealt ones do, or the seed could tip the choice.
    seen = ~masks[TEST] if config.split else slice(None)
    objective = objective_for(config.at_rate(rate), words, labels[seen], weights[seen], notices)
    parts = train, validation, rows[masks[TEST]], encoder, words, spec, objective
    return Dataset(*parts, features.left_out, notices, incumbent, rate, scorer)


def read_weights(
    table: Table, name: str | None, used: np.ndarray, notices: list[str]
) -> np.ndarray:
    if name is None:
        return np.ones(len(used))
    weights = table.numbers(table.find(name))
    if (bad := used & ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(bad.argmax())
        raise InputError(
            f"Weights must be numbers of 0 or more, but data row {row + 1} of {name!r} holds "
            f"{str(table.frame[table.find(name)].iloc[row])!r}."
        )
    zeros = np.count_nonzero(used & (weights == 0))
    if zeros and zeros == used.sum():
        raise InputError(f"Every weight in {name!r} is zero.")
    if zeros:
        notices.append(f"Left out {counted(zeros, 'row')} with a weight of 0.")
    return weights


def _roles(config: StudyConfig) -> dict[str, str]:
    roles = {role: getattr(config, role) for role in ("target", "weight", "split", "entity")}
    return {role: name for role, name in roles.items() if name is not None}


def _reserved_columns(table: Table, config: StudyConfig, scorer: Scorer | None) -> set[str]:
    """The columns that are no features, each of which may have only one role."""
    claims = [(role, table.find(name)) for role, name in _roles(config).items()]
    for role in ("sensitive", "protected"):
        claims += [(role, split_specification(text, table)[0]) for text in getattr(config, role)]
    score = table.find(config.base_score) if config.base_score and not scorer else None
    if config.incumbent and (name := split_specification(config.incumbent, table)[0]) != score:
        claims.append(("incumbent", name))
    dropped = [table.find(name) for name in config.drop]
    claims += [("base-score", score), *[("drop", score)] * (score in dropped)] if score else []
    roles: dict[str, str] = {}
    for role, name in claims:
        if name in roles:
            raise InputError(f"Column {name!r} is named twice: as --{roles[name]} and as --{role}.")
        roles[name] = role
    return {*roles, *dropped} - {score}


def _divide(
    table: Table, config: StudyConfig, stratum: np.ndarray, entities: np.ndarray, notices: list[str]
) -> list[np.ndarray]:
    """Mark the training, validation and test rows; cross-fitting makes the first two one."""
    shares = [1 - config.validation_share - config.test_share, config.validation_share]
    if config.split:
        parts = read_split(table.frame[table.find(config.split)], entities)
    else:
        parts = stratified_split(stratum, entities, [*shares, config.test_share], config.seed)
    is_stated = bool(config.split) and VALIDATION in parts
    rest = parts != TEST
    cross_fit = config.cross_fit
    if cross_fit is None and "validation_share" not in config.changed():
        is_worth_it = config.has_cross_fitted_base or len(parts) < CROSS_FIT_BELOW_ROWS
        cross_fit = not is_stated if config.split else is_worth_it
    if cross_fit:
        return [rest, rest, ~rest]
    if config.split and not is_stated:
        notices.append("The split names no validation rows, so some training rows serve as such.")
        rescaled = [share / sum(shares) for share in shares]
        parts[rest] = stratified_split(stratum[rest], entities[rest], rescaled, config.seed)
    return [parts == part for part in (TRAIN, VALIDATION, TEST)]


def _check_both_labels(labels: np.ndarray, masks: list[np.ndarray], words: Labels) -> None:
    for part, fewest in ((TRAIN, 5), (VALIDATION, 2)):
        sizes = np.bincount(labels[masks[part]], minlength=2)
        if sizes.min() < fewest:
            raise InputError(
                f"The class {words[int(sizes.argmin())]!r} of {words.target!r} has "
                f"{counted(sizes.min(), 'row')} in the {PART_NAMES[part]} part, too few to learn "
                "from. Check --positive, or add rows."
            )


def _why_degenerate(rate: float, labels: np.ndarray, weights: np.ndarray) -> str | None:
    positive = np.average(labels, weights=weights)
    least = 0.1 * min(positive, 1 - positive)
    if min(rate, 1 - rate) >= least:
        return None
    return (
        "every model would count as degenerate, since its rarer decision would be under a tenth "
        f"as common as the rarer label. Use {least:.3f} to {1 - least:.3f}."
    )


def _incumbent_rate(
    config: StudyConfig, decisions: np.ndarray, rows: Rows, notices: list[str]
) -> float | None:
    if config.decision_rate == "free":
        return None
    rate = float(np.average(decisions, weights=rows.weights))
    if problem := _why_degenerate(rate, rows.labels, rows.weights):
        message = f"At the incumbent's decision rate of {rate:.3f} {problem}"
        if config.decision_rate:
            raise InputError(message)
        notices.append(f"{message} Without --decision-rate each model has its own.")
        return None
    notices.append(
        f"Every model says yes as often as the incumbent, to {rate:.1%} of the rows. "
        "--decision-rate free lifts that."
    )
    return rate


def _spec(
    config: StudyConfig,
    group_index: GroupIndex,
    words: Labels,
    validation: Rows,
    notices: list[str],
) -> MetricSpec:
    """Set aside, rate by rate, the groups whose figures would be mostly noise."""
    people = replace(validation, weights=np.ones(len(validation))).cell_weights(group_index)
    eo_rate = config.eo_rate or ("tpr" if words.favourable else "fpr")
    too_small: dict[str, list[int]] = {}
    references = find_references(group_index, config.reference)
    spec = MetricSpec(
        group_index, words.favourable, eo_rate, config.eodds, too_small, config.rates, references
    )
    searched = {rate: gap for gap in config.searched for rate in spec.gaps[gap].rates}
    constrained = group_index.known(*group_index.constrained)
    known = group_index.known(*range(len(group_index.attributes)))
    for rate in spec.rates:
        sizes = people @ rate.labels
        for fewest in (MIN_GROUP_ROWS, _MIN_GROUP_ROWS_AT_A_PINCH):
            too_small[rate.gap] = known[sizes[known] < fewest].tolist()
            if spec.compared(rate):
                break
        named = np.intersect1d(constrained, too_small[rate.gap])
        if rate not in searched or not len(named):
            continue
        which = "" if rate.labels.all() else f" with the label {words[rate.labels[1]]!r}"
        small = ", ".join(f"{group_index.group(s)!r} ({sizes[s]:.0f})" for s in named)
        problem = f"Too few validation rows{which} to measure {searched[rate]} for {small}"
        if set(references) & set(named.tolist()):
            raise InputError(f"{problem}, so the reference is too small. Name a larger group.")
        if not spec.compared(rate):
            raise InputError(
                f"{problem}, which leaves no two groups to compare. Merge groups, as in "
                "race=White,Black, use wider bands, or add rows."
            )
        notices.append(
            f"{problem}: shown in the report, but in no gap and not steering the search."
        )
    return spec
