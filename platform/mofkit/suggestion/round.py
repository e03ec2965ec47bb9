"""One round: learn from the labelled rows, and pick a batch from the others."""

import numpy as np
import pyarrow as pa

from mofkit.config.options import Suggest
from mofkit.data.corpus.store import Corpus
from mofkit.data.input_columns import type_of, typed
from mofkit.data.labels.columns import QUANTITY_SUFFIXES
from mofkit.data.labels.outliers import outliers
from mofkit.data.labels.scaling import Feature, encoded
from mofkit.runtime.console import counted, say
from mofkit.suggestion.descriptors import descriptors, has_structures, viewed
from mofkit.suggestion.filtering import Filter
from mofkit.suggestion.picking import promising, spread_out
from mofkit.suggestion.pool import Pool
from mofkit.suggestion.surrogate import FEWEST_LABELS, Surrogate, scale_for
from mofkit_data.errors import InputError


class Round:
    """Faults in the options show when it is made, before any view is computed."""

    def __init__(self, corpus: Corpus, options: Suggest) -> None:
        self.corpus, self.options, self.pool = corpus, options, Pool(corpus, options)
        numbers = dict.fromkeys((self.pool.target + end for end in ("", *QUANTITY_SUFFIXES)), pa.float64())
        self.predicted = pa.schema(
            numbers | {"in_domain": pa.bool_(), "score": pa.float64(), "note": pa.string()}
        )
        self.figures: dict[str, float] = {}
        """How far the campaign has come."""
        self.where = None if options.where is None else Filter(options.where, corpus, self.predicted)

    def picks(self) -> pa.Table:
        options, pool = self.options, self.pool
        self._read()
        candidates, surrogate = np.flatnonzero(pool.blank[self.rows]), self._surrogate()
        mofs = self.mofs[candidates]
        moments = surrogate.moments(mofs) if surrogate else np.zeros((2, len(mofs)))
        meets = self._meeting(candidates, surrogate, moments)
        candidates, mofs, moments = candidates[meets], mofs[meets], moments[:, meets]
        self.figures["candidates"] = len(candidates)
        if surrogate:
            chosen = promising(surrogate.process, mofs, moments, options.count)
        else:
            chosen = self._varied_start(candidates)
        table = self._table(candidates[chosen], surrogate, moments[:, chosen])
        return table.sort_by([("score", "descending")]) if surrogate else table

    def _varied_start(self, candidates: np.ndarray) -> np.ndarray:
        """Away from the labelled MOFs. A faulty structure stands out, but is a poor one to simulate."""
        count, numbers = self.options.count, self.mofs.numbers
        sound = np.flatnonzero(self.view["doubt"].take(candidates).is_null())
        sound = sound if len(sound) >= count else np.arange(len(candidates))
        taken, random = numbers[self.pool.labelled[self.rows]], np.random.default_rng(self.options.seed)
        return sound[spread_out(numbers[candidates[sound]], count, taken, random)]

    def _read(self) -> None:
        """From here on, rows are counted among the `rows` of the corpus that can be read."""
        view, pool = viewed(self.corpus), self.pool
        wanted = pool.blank | pool.labelled
        failed = np.flatnonzero(wanted & np.asarray(view["error"].is_valid()))
        self.rows = np.setdiff1d(np.flatnonzero(wanted), failed)
        if len(failed):
            example = f"such as {self.corpus.index['id'][failed[0]]}: {view['error'][failed[0]]}"
            if not pool.blank[self.rows].any():
                raise InputError(f"no row without a label can be read, {example}")
            say(f"Leaving out {counted(len(failed), 'row')} that cannot be read, {example}")
        self.view, features = view.take(self.rows), pool.features[self.rows]
        scales = [*map(Feature.fitted, pool.feature_names, features.T)]
        self.mofs = descriptors(self.view, encoded(scales, features))

    def _surrogate(self) -> Surrogate | None:
        pool, options = self.pool, self.options
        rows = np.flatnonzero(pool.labelled[self.rows])
        labels = pool.labels[self.rows[rows]]
        self.figures["labels"] = len(labels)
        if not len(labels):
            return None
        if pool.repeated and not pool.feature_names:
            say("Labels under one id count as replicates; --features names what tells them apart.")
        if (odd := outliers(scale_for(pool.target, labels).encode(labels))).any():
            example = f"{labels[odd][0]:g} for {self.corpus.index['id'][self.rows[rows[odd][0]]]}"
            say(f"Not learning from {counted(odd.sum(), 'outlier')}, such as {example}.")
            rows, labels = rows[~odd], labels[~odd]
        ranked = np.sort(labels) if options.lowest else np.sort(labels)[::-1]
        self.figures |= {"best": ranked[0], "mean_of_best_10": ranked[:10].mean()}
        if len(np.unique(self.mofs.numbers[rows], axis=0)) < FEWEST_LABELS or ranked[0] == ranked[-1]:
            return None
        scale = scale_for(pool.target, labels)
        surrogate = Surrogate(
            scale, self.mofs[rows], self.view.take(rows), labels, options.lowest, options.seed
        )
        self.figures |= {"mae": surrogate.error, "median_guess_mae": surrogate.guess_error}
        return surrogate

    def _meeting(
        self, candidates: np.ndarray, surrogate: Surrogate | None, moments: np.ndarray
    ) -> np.ndarray:
        if not self.where:
            return np.ones(len(candidates), bool)
        if self.where.predicted and not surrogate:
            raise InputError(
                f"--where names {self.where.predicted[0]}, and there are too few labels to predict it"
            )
        results = self._table(candidates, surrogate, moments) if self.where.predicted else None
        return self.where(self.rows[candidates], results)

    def _table(self, candidates: np.ndarray, surrogate: Surrogate | None, moments: np.ndarray) -> pa.Table:
        corpus, rows, view = self.corpus, self.rows[candidates], self.view.take(candidates)
        results = surrogate.results(moments, view) if surrogate else {"note": view["note"].to_pylist()}
        *predicted, note = (
            (one.name, pa.array(results.get(one.name, [None] * len(rows)), one.type, from_pandas=True))
            for one in self.predicted
        )
        # What the user needs to make the label, and `prepare --update` to find its row.
        given = {name: corpus.labels[name].take(rows) for name in self.pool.feature_names}
        given = {name: typed(cells, type_of([cells])) for name, cells in given.items()}
        ids = corpus.index["id"].take(rows)
        if not has_structures(corpus) or ids.null_count:
            given["mofid"] = corpus.index["mofid"].take(rows)
        return pa.table(
            {"id": ids, **dict(predicted), **given, **dict([note]), "error": pa.nulls(len(rows), pa.string())}
        )
