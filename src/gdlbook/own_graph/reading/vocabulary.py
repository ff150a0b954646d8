"""What the names of columns usually mean."""

import re
from collections.abc import Sequence

ID_NAMES = (("id", "node", "nodeid", "vertex", "vertexid"), ("name", "nodename"))
WEIGHT_NAMES = ("weight", "weights", "edgeweight")
ROW_NUMBERS = ("", "unnamed0", "index", "level0")

# Words for the two ends of an edge. The doubtful ones also name other things, such as times.
_SURE_ENDS = """source/target from/to src/dst src/dest src/tgt src/trg source/destination
    source/dest"""
_DOUBTFUL_ENDS = """start/end origin/destination origin/dest head/tail sender/receiver
    sender/recipient citing/cited caller/callee follower/followee child/parent id/parent
    id/parentid u/v 1/2 0/1 a/b"""
_ID_AFFIXES = ("", "id", "node", "nodeid", "idnode")

# An edge from an actor to a thing joins two kinds of node. A role is played by any node.
_ACTORS = """user customer client buyer shopper member person people author actor student patient
    reviewer reader listener viewer voter player employee account"""
_THINGS = """item movie film product book song track artist album game course event club group tag
    venue business restaurant shop store merchant ad paper article drug disease company project
    protein gene word page city airport"""
_ROLES = """friend follower followee following followed parent child manager boss neighbour neighbor
    contact partner caller callee ego alter node id vertex name source target from to start end
    first second left right row col column a b i j u v x y"""
ACTORS, THINGS, ROLES = (frozenset(words.split()) for words in (_ACTORS, _THINGS, _ROLES))
NODE_NOUNS = ACTORS | THINGS | ROLES


def plain(name: str) -> str:
    """A column's name without case, punctuation or a remark in brackets.

    >>> from gdlbook.own_graph.reading.vocabulary import plain
    >>> plain(":START_ID(Person)")
    'startid'
    """
    return re.sub(r"\([^()]*\)|[\W_]", "", name.casefold())


def noun(name: str) -> str:
    """What a column is about: its plain name without a number or an ending such as "id".

    >>> from gdlbook.own_graph.reading.vocabulary import noun
    >>> noun("movieId"), noun("node_1")
    ('movie', 'node')
    """
    return re.sub(r"(?<=.)(id|idx|name)?\d*$", "", plain(name), count=1)


def end_pairs(names: Sequence[str], *, sure: bool) -> list[tuple[str, str]]:
    """The pairs of columns that are named like an edge's two ends, such as src_id and dst_id.

    If some pairs are named for nothing else, only those are returned.
    """
    plains = {plain(name): name for name in names}
    found: dict[tuple[str, str], bool] = {}
    for pair in (_SURE_ENDS if sure else _DOUBTFUL_ENDS).split():
        first, second = pair.split("/")
        for word, name in plains.items():
            before, match, after = word.rpartition(first)
            other, rest = plains.get(before + second + after), before + after
            if match and other and not re.search("date|time|year|day", rest):
                found[name, other] = rest in _ID_AFFIXES
    return [pair for pair, bare in found.items() if bare] or list(found)
