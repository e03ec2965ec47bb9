"""The training MOFs that a model sees as most like a given one."""

import numpy as np
import pyarrow as pa

from mofkit_data.records import Record


class Neighbours:
    def __init__(self, training: pa.Table, label: str) -> None:
        """`training` is an evaluation's. An id with several rows, as at several pressures, counts once."""
        rows = training.filter(training[label].is_valid())
        rows = rows.append_column("row", pa.array(np.arange(len(rows)))).select(["id", "mofid", "row", label])
        self.mofs = (
            rows.rename_columns(["id", "mofid", "row", "label"])
            .group_by(["id", "mofid"], use_threads=False)
            .aggregate([("row", "min"), ("label", "list")])
        )
        places = training["place"].filter(training[label].is_valid()).combine_chunks()
        places = places.flatten().to_numpy().reshape(len(rows), -1)
        self.places = places[self.mofs["row_min"].to_numpy()].astype(np.float32)

    def nearest(self, place: np.ndarray, count: int) -> list[Record]:
        """The training rows spread over a distance of about 1."""
        distances = np.linalg.norm(self.places - place, axis=1)
        order = np.argsort(distances, kind="stable")[:count]
        return [
            {
                "id": mof["id"],
                "label": labels if len(labels := mof["label_list"]) > 1 else labels[0],
                "distance": round(distance, 3),
                "mofid": mof["mofid"],
            }
            for mof, distance in zip(
                self.mofs.take(order).to_pylist(), distances[order].tolist(), strict=True
            )
        ]
