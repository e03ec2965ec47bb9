"""A row of shares for each record."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from mofkit.data.labels.columns import evaluation_column
from mofkit.explanation import networks
from mofkit.explanation.blending import blended
from mofkit.explanation.columns import SCHEMA, share_cells
from mofkit.explanation.neighbours import Neighbours
from mofkit.explanation.parts import OTHER, Atoms, Part, Shares
from mofkit.inference.bundle import Member
from mofkit.inference.ensemble import Ensemble
from mofkit.inference.evaluation import Evaluation
from mofkit.inference.predictor import Constants, Predictor
from mofkit_data.chem.building_blocks import building_blocks
from mofkit_data.errors import InputError
from mofkit_data.io.table import find_column
from mofkit_data.mof import MOF
from mofkit_data.records import Record, each_mof

# A model of nets weighs its classes again, by more than its members' outputs.
NET_RULES = Part(OTHER, "which nets fit the blocks")
_ROUNDING = 1e-4


class Explainer:
    def __init__(
        self,
        predictor: Predictor,
        target: str | None,
        constants: Constants,
        stored: Sequence[Evaluation],
        nearest: int,
    ) -> None:
        """`stored` has an evaluation for each of the predictor's ensembles."""
        predictor.schema  # noqa: B018  # Encoders that predict nothing are refused.
        targets = predictor.bundle.targets
        names = [one.name for one in targets]
        self.number = names.index(find_column(names, target)) if target else 0
        self.predictor, self.target, self.constants, self.nearest = (
            predictor,
            targets[self.number],
            constants,
            nearest,
        )
        for member in (member for one in predictor.ensembles for member in one.parts):
            _refuse_unknown_views(predictor.name, member)
        label = evaluation_column(f"{self.target.name}_true", targets)
        self.neighbours = [
            None if one.training is None else Neighbours(one.training, label) for one in stored
        ]

    def __call__(self, records: pa.Table) -> pa.Table:
        readable, errors = self.predictor.read(records, self.constants)
        rows: list[Record] = [{"error": error} for error in errors]
        for places, ensemble, views, features in readable:
            results = pa.table(
                ensemble.results(ensemble.outputs(views, features), views, features)
            ).to_pylist()
            for row, (place, result) in enumerate(zip(places.tolist(), results, strict=True)):
                explain = partial(self._row, ensemble, views[row : row + 1], features[row : row + 1], result)
                [found] = each_mof(explain, records.slice(place, 1))
                rows[place] = (
                    found
                    if found.get("error")
                    else found | {"in_domain": result["in_domain"], "note": result["note"]}
                )
        table = pa.Table.from_pylist(rows, SCHEMA).set_column(0, "id", records["id"])
        return table if self.target.classes else table.drop_columns("class")

    def _row(
        self, ensemble: Ensemble, row: pa.StructArray, features: np.ndarray, result: Record, mof: MOF
    ) -> Record:
        name, atoms = self.target.name, Atoms(mof.checked())
        chosen, prediction = (
            (result[name], result[f"{name}_probability"]) if self.target.classes else (None, result[name])
        )
        if prediction is None:
            raise InputError(result["note"])  # No net fits.
        members = [
            self._of_member(ensemble, number, row, features, atoms) for number in range(len(ensemble.parts))
        ]
        baseline, shares = blended(members, partial(self._predicted, ensemble, chosen))
        if self.target.classes and abs(rest := prediction - baseline - sum(shares.values())) > _ROUNDING:
            shares[NET_RULES] = rest
        cells = {"target": name, "class": chosen, "prediction": prediction, "baseline": baseline}
        return cells | share_cells(shares, self._nearest(ensemble, row, features))

    def _of_member(
        self, ensemble: Ensemble, number: int, row: pa.StructArray, features: np.ndarray, atoms: Atoms
    ) -> tuple[np.ndarray, Shares]:
        """In the outputs of the target. A member that cannot read the row has NaN for its baseline."""
        member, model, columns = ensemble.parts[number], ensemble.members[number], self._columns(ensemble)
        [readable], row, features = ensemble.inputs(number, row, features)
        if not readable:
            return np.full(len(columns), np.nan), {}
        seen = (
            MOF(given_mofid=building_blocks(atoms.mof.mofid)) if member.readings[0].blocks_only else atoms.mof
        )
        if member.blueprint.is_trees:
            from mofkit.explanation.trees import tree_shares  # Networks do without XGBoost.

            return tree_shares(model, member, row, features, atoms, seen, self.number)  # type: ignore[arg-type]
        baseline, shares = networks.network_shares(model, member, row, features, atoms, seen)
        return baseline[columns], {part: share[columns] for part, share in shares.items()}

    def _columns(self, ensemble: Ensemble) -> np.ndarray:
        """The target's own, among a member's outputs."""
        widths = [1] * len(ensemble.quantities) + ensemble.classes
        return sum(widths[: self.number]) + np.arange(widths[self.number])

    def _predicted(self, ensemble: Ensemble, chosen: str | None, own: np.ndarray) -> np.ndarray:
        """The number, or the chosen class's probability, from (members, rows, the target's outputs)."""
        members = np.zeros((*own.shape[:2], len(ensemble.quantities) + sum(ensemble.classes)))
        members[..., self._columns(ensemble)] = own
        common = [ensemble.on_common_scale(number, outputs) for number, outputs in enumerate(members)]
        outputs = ensemble.pooled(common, np.zeros(own.shape[1]))
        if not self.target.classes:
            return ensemble.estimates(outputs)[self.number][0]
        chances = ensemble.calibration.probabilities(outputs, ensemble.classes)[
            self.number - len(ensemble.quantities)
        ]
        return chances @ (np.array(self.target.classes[: self.target.outputs]) == chosen)

    def _nearest(self, ensemble: Ensemble, row: pa.StructArray, features: np.ndarray) -> list[Record]:
        neighbours, landmarks = (
            self.neighbours[self.predictor.ensembles.index(ensemble)],
            ensemble.bundle.landmarks,
        )
        if not (neighbours and landmarks):
            return []
        [(_, embedding)] = ensemble.infer(row, features, members=1)
        return neighbours.nearest(landmarks.places(embedding)[0], self.nearest)


def _refuse_unknown_views(name: str, member: Member) -> None:
    if member.blueprint.is_trees:
        return
    if unknown := next((one.name for one in member.readings if one.name not in networks.FIELDS), None):
        raise InputError(f"{name} reads the view {unknown}, whose atoms explain cannot tell apart")
