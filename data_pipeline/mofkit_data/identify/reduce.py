"""Operations that make a periodic graph coarser."""

from mofkit_data.crystal.parts import Parts
from mofkit_data.crystal.periodic import Graph
from mofkit_data.identify.edges import Edges


def collapse(edges: Edges, groups: Parts) -> Graph:
    """One vertex for each finite group, named by its first atom, and one edge for all bonds between two."""
    tail, head = groups.first[edges.tail], groups.first[edges.head]
    shift = groups.cell[edges.tail] + edges.shift - groups.cell[edges.head]
    coarse = Edges(edges.size, tail, head, shift).where((tail != head) | (shift != 0)).graph()
    return {vertex: list(set(sites)) for vertex, sites in coarse.items()}


def simplify(graph: Graph) -> Graph:
    """The net of branch points. Parallel paths count once."""
    net = {vertex: set(sites) for vertex, sites in graph.items()}
    queue = list(net)
    for vertex in queue:
        if vertex not in net or len(net[vertex]) > 2 or vertex in dict(net[vertex]):
            continue
        sites = net.pop(vertex)
        for other, shift in sites:
            net[other].remove((vertex, -shift))
            queue.append(other)
        if len(sites) == 2:
            (one, here), (other, there) = sites
            net[one].add((other, there - here))
            net[other].add((one, here - there))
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
