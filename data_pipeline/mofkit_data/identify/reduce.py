"""Operations that make a periodic graph coarser."""

from collections.abc import Iterable

from mofkit_data.crystal.periodic import Graph

Group = dict[int, int]
"""A finite cluster: its vertices, and the cell of each."""


def collapse(graph: Graph, groups: Iterable[Group]) -> Graph:
    """One vertex for each group, numbered in order, and one edge for all the bonds between two of them."""
    groups = list(groups)
    owner = {atom: index for index, group in enumerate(groups) for atom in group}
    coarse = {}
    for index, group in enumerate(groups):
        sites = {
            (there := owner[other], cell + shift - groups[there][other])
            for atom, cell in group.items()
            for other, shift in graph[atom]
            if group.get(other) != cell + shift
        }
        coarse[index] = list(sites)
    return coarse


def simplify(graph: Graph) -> Graph:
    """The net of branch points. Parallel paths count once."""
    net = {vertex: set(sites) for vertex, sites in graph.items()}
    queue = list(net)
    for vertex in queue:
        if vertex not in net or len(net[vertex]) > 2 or any(other == vertex for other, _ in net[vertex]):
            continue
        sites = net.pop(vertex)
        for other, shift in sites:
            net[other].remove((vertex, -shift))
            net[other].update((end, there - shift) for end, there in sites - {(other, shift)})
            queue.append(other)
    return {vertex: list(sites) for vertex, sites in net.items()}


def has_twins(net: Graph) -> bool:
    """Whether two vertices have the same neighbours."""
    surroundings = {
        frozenset((other, shift - min(sites)[1]) for other, shift in sites) for sites in net.values()
    }
    return len(surroundings) < len(net)


def dead_ends(graph: Graph) -> list[tuple[int, int]]:
    """Vertices that hang on the rest by one edge, outermost first, each with the vertex that it hangs on."""
    degree = {vertex: len(sites) for vertex, sites in graph.items()}
    queue = [vertex for vertex in graph if degree[vertex] == 1]
    hanging: dict[int, int] = {}
    for vertex in queue:
        for other, _ in graph[vertex]:
            if other not in hanging:
                hanging[vertex] = other
                degree[other] -= 1
                if degree[other] == 1:
                    queue.append(other)
    return list(hanging.items())


def ring_bonds(graph: Graph) -> Graph:
    """The edges of a finite graph that lie on a cycle."""
    parent: dict[int, int] = {}
    depth: dict[int, int] = {}
    on_cycle = set()
    for root in graph:
        if root in depth:
            continue
        depth[root], parent[root], queue = 0, root, [root]
        for vertex in queue:
            for other, _ in graph[vertex]:
                if other not in depth:
                    depth[other], parent[other] = depth[vertex] + 1, vertex
                    queue.append(other)
                elif other != parent[vertex] and (vertex, other) not in on_cycle:
                    low, high = vertex, other
                    on_cycle.update([(low, high), (high, low)])
                    while low != high:
                        if depth[low] < depth[high]:
                            low, high = high, low
                        on_cycle.update([(low, parent[low]), (parent[low], low)])
                        low = parent[low]
    return {
        vertex: [site for site in sites if (vertex, site[0]) in on_cycle] for vertex, sites in graph.items()
    }
