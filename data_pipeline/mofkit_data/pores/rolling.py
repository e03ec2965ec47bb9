"""An empty sphere that moves while it keeps touching some atoms, until it touches one more.

Seen from one atom that it touches, the pivot, such a sphere is a direction `e` and the inverse `s` of the
distance between their centres. Another atom, at `d` and larger by `w`, cuts into it where
`2 e·d + 2 w - (d² - w²) s` is positive. That is linear in `(e, s)`, so each path here is a circle
`middle + along cos θ + across sin θ`, and an atom meets it at the root of a quadratic. A place on the path
is given as `cot(θ / 2)`, which falls from infinity.
"""

import numpy as np

from mofkit_data.pores.compiling import inlined
from mofkit_data.pores.tiles import Tiles, tile_at
from mofkit_data.pores.vectors import Sphere, Vector, column, cross, distance, dot, plus, scaled, unit

Path = tuple[Vector, Vector, Vector]
NO_IMAGE = -(2**62)
_START, _NEVER = 1e100, -1e100


@inlined
def away_from(pivot: Sphere, point: Vector) -> Path:
    """Straight away from the pivot."""
    nearness = 1 / distance(point, pivot)
    return unit(plus(point, -1.0, pivot)), (0.0, 0.0, 0.0, nearness), (0.0, 0.0, 0.0, 0.0)


@inlined
def between_two(pivot: Sphere, other: Sphere, point: Vector) -> Path:
    """The steepest way out from between two atoms."""
    contact, along = _contact(pivot, other), unit(plus(point, -1.0, pivot))
    across = unit(plus(scaled(dot(contact, along), along), -1.0, contact))
    return _touching(contact, (0.0, 0.0, 0.0, 0.0), along, across)


@inlined
def between_three(pivot: Sphere, second: Sphere, third: Sphere, point: Vector) -> Path:
    """Along an edge of the Voronoi network, in either direction."""
    contact = _contact(pivot, second)
    normal = plus(_contact(pivot, third), -1.0, contact)
    axis, height = unit(normal), -normal[3] / np.sqrt(dot(normal, normal))
    outward = plus(point, -1.0, pivot)
    along = scaled(np.sqrt(max(1 - height**2, 0.0)), unit(plus(outward, -dot(outward, axis), axis)))
    return _touching(contact, scaled(height, axis), along, cross(axis, along))


@inlined
def growing(path: Path) -> Path:
    return path[0], path[1], scaled(-1.0 if path[2][3] > 0 else 1.0, path[2])


@inlined
def leaving(path: Path, pivot: Sphere, atom: Sphere) -> Path:
    approaches = _cut(plus(atom, -1.0, pivot), path[2]) > 0
    return path[0], path[1], scaled(-1.0 if approaches else 1.0, path[2])


@inlined
def roll(
    tiles: Tiles, pivot: Sphere, path: Path, touched: tuple[int, int, int], places: np.ndarray
) -> tuple[int, Sphere, float]:
    """The image that stops the sphere, the sphere there, and its least radius on the way.

    `places` is scratch space, longer than any tile's list, with the bound on the radius at its end.
    """
    nearness, along, across = path[0][3], path[1][3], path[2][3]
    swing = np.sqrt(along**2 + across**2)
    waist = (swing + along) / across if across else _NEVER
    image, place = NO_IMAGE, _entry(1 / (places[-1] + pivot[3]) - nearness, -along, -across)
    start = end = visited = _sphere_at(pivot, path, _START)
    visits, waist_is_clear = 0, False
    while True:
        tile, shift, centre = tile_at(tiles, visited)
        own = touched[0] - shift, touched[1] - shift, touched[2] - shift
        met, first = _first_met(tiles, tile, plus(pivot, -1.0, centre), path, own, places)
        is_sooner = first > place and met + shift != image
        if is_sooner:
            image, place = met + shift, first
        end = _sphere_at(pivot, path, place)
        if (is_sooner or not visits) and distance(end, centre) + end[3] > tiles.reaches[tile]:
            visited = end
        elif visits and waist > place and not waist_is_clear:  # A hydrogen may jut into the window alone.
            visited, waist_is_clear = _sphere_at(pivot, path, waist), True
        else:
            return image, end, 1 / (nearness + swing) - pivot[3] if waist > place else min(start[3], end[3])
        visits += 1


@inlined
def _first_met(
    tiles: Tiles, tile: int, pivot: Sphere, path: Path, own: tuple[int, int, int], places: np.ndarray
) -> tuple[int, float]:
    start, stop = tiles.starts[tile], tiles.starts[tile + 1]
    spheres, images = tiles.spheres, tiles.images
    for index in range(stop - start):
        atom, image = plus(column(spheres, start + index), -1.0, pivot), images[start + index]
        place = _entry(_cut(atom, path[0]) + 2 * atom[3], _cut(atom, path[1]), _cut(atom, path[2]))
        places[index] = _NEVER if (image == own[0]) | (image == own[1]) | (image == own[2]) else place
    met, first = start, _NEVER
    for index in range(stop - start):
        if places[index] > first:
            met, first = start + index, places[index]
    return images[met], first


@inlined
def _cut(atom: Sphere, part: Vector) -> float:
    return 2 * dot(atom, part) - (dot(atom, atom) - atom[3] ** 2) * part[3]


@inlined
def _entry(constant: float, cosine: float, sine: float) -> float:
    """Where `constant + cosine cos θ + sine sin θ` first turns positive."""
    room, opposite = max(-constant - cosine, 1e-30), constant - cosine
    square = sine**2 + room * opposite
    root = np.sqrt(max(square, 0.0)) + abs(sine) + 1e-30
    # Of the root's two forms, the one that subtracts nothing.
    place = (root if sine > 0 else opposite) / (room if sine > 0 else root)
    return place if square > 0 else _NEVER


@inlined
def _contact(pivot: Sphere, other: Sphere) -> Vector:
    """A sphere touches the other atom where `s` is `e` times the first three parts, plus the fourth."""
    atom = plus(other, -1.0, pivot)
    return scaled(2 / (dot(atom, atom) - atom[3] ** 2), atom)


@inlined
def _touching(contact: Vector, middle: Vector, along: Vector, across: Vector) -> Path:
    return (
        (middle[0], middle[1], middle[2], dot(middle, contact) + contact[3]),
        (along[0], along[1], along[2], dot(along, contact)),
        (across[0], across[1], across[2], dot(across, contact)),
    )


@inlined
def _sphere_at(pivot: Sphere, path: Path, place: float) -> Sphere:
    share = 2 / (place**2 + 1)
    x, y, z, nearness = plus(plus(path[0], 1 - share, path[1]), share * place, path[2])
    return plus((pivot[0], pivot[1], pivot[2], -pivot[3]), 1 / nearness, (x, y, z, 1.0))
