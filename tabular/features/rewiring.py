"""A book's links with other relations for one firm, at the cost of those that differ."""

import numpy as np
from numpy.typing import NDArray

from knockon.tabular.features import keys
from knockon.tabular.features.keys import Ints
from knockon.tabular.features.links import THEIR_RELATIONS, Coded, Links, StateLinks


class Rewiring:
    """With some parties the `firm` has the relations `new`, in place of all the book's, `old`.

    A firm that the book lacks takes the first position after the book's entities. `own` holds that
    one firm, and `rank` is its place among the others by id.
    """

    def __init__(
        self, book: Links, firm: int, own: Links, rank: float, old: Coded, new: Coded
    ) -> None:
        self._book, self._firm, self._rank = book, firm, rank
        ends = [np.array([firm]), old.source, old.target, new.source, new.target]
        self.touched = keys.distinct(np.concatenate(ends, dtype=np.int64))

        def marks(of_the_book: np.ndarray, of_the_firm: np.ndarray) -> NDArray[np.bool_]:
            return np.append(of_the_book[self._in_the_book], of_the_firm)[: len(self.touched)]

        def among_the_touched(relations: Coded) -> Links:
            ends = (relations.source, relations.target)
            source, target = (self.touched.searchsorted(end).astype(np.int32) for end in ends)
            local = relations._replace(source=source, target=target)
            return Links.of_coded(local, book.known, is_person, self._is_scored)

        self._in_the_book = self.touched[self.touched < len(book.is_person)]
        is_person = marks(book.is_person, own.is_person)
        self._is_scored = marks(book.is_scored, own.is_scored)
        self._old, self._new = among_the_touched(old), among_the_touched(new)

    def touches(self, states: Ints) -> NDArray[np.bool_]:
        return np.isin(keys.owner_of(states), self.touched)

    def is_scored(self, touched: Ints) -> NDArray[np.bool_]:
        return self._is_scored[keys.owner_of(self._local(touched))]

    def own_change(self, touched: Ints) -> NDArray[np.float64]:
        """What the links that they gain and lose do to the tally of some touched states."""
        local = self._local(touched)
        change = self._new.tally(local) - self._old.tally(local)
        change[THEIR_RELATIONS] = self._theirs(self._new, local) - self._theirs(self._old, local)
        return change

    def neighbours_change(self, states: Ints) -> np.ndarray:
        """How many more relations the neighbours have that each of these sorted states had."""
        others, size = keys.distinct(keys.owner_of(states)), len(states)
        pairs = [states[:0]]
        for channel in self._book.channels:
            if channel.count(self._in_the_book).any():
                party, start, end = channel.between(self._in_the_book, others)
                relation, state = keys.spread(states.searchsorted(start), states.searchsorted(end))
                pairs.append(party[relation] * size + state)
        party, state = np.divmod(keys.distinct(np.concatenate(pairs)), size)
        gained = self._gained(keys.pack(party, keys.day_of(states)[state]))
        return np.bincount(state, gained, size)

    def around(self, channel: int, touched: Ints) -> StateLinks:
        """The links of some touched states, sorted by state and by their neighbours' ids."""
        parts = []
        of_the_book = np.flatnonzero(keys.owner_of(touched) < len(self._book.is_person))
        for links in self._book.channels[channel].around(touched[of_the_book]):
            state = of_the_book[links.state]
            of_the_firm = keys.owner_of(touched[state]) == self._firm
            replaced = of_the_firm & np.isin(links.neighbour, self.touched)
            kept = ~replaced & (links.neighbour != self._firm)
            columns = (state, links.neighbour, links.amount, links.start)
            parts.append([column[kept] for column in columns])
        for links in self._new.channels[channel].around(self._local(touched)):
            parts.append([links.state, self.touched[links.neighbour], links.amount, links.start])
        state, neighbour, amount, start = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((np.where(neighbour == self._firm, self._rank, neighbour), state))
        return StateLinks(state[order], neighbour[order], amount[order], start[order])

    def _theirs(self, links: Links, local: Ints) -> np.ndarray:
        """How many relations each state's neighbours along these links have, once rewired."""
        state, neighbour = links.pairs(local)
        theirs = keys.pack(self.touched[neighbour], keys.day_of(local)[state])
        return np.bincount(state, self._book.in_force(theirs) + self._gained(theirs), len(local))

    def _gained(self, touched: Ints) -> Ints:
        local = self._local(touched)
        return self._new.in_force(local) - self._old.in_force(local)

    def _local(self, touched: Ints) -> Ints:
        return keys.pack(self.touched.searchsorted(keys.owner_of(touched)), keys.day_of(touched))
