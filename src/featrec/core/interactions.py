"""What a model sees of the data: integer arrays of the histories and the items' features."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from featrec.core.histories import Histories
from featrec.core.sparse import Csr, Floats, Ints, Mask


@dataclass(frozen=True)
class Interactions:
    """A whole data set. Items with no pair are in the catalogue only: they are new."""

    histories: Histories
    catalogue: Csr
    """items x features, sorted by feature: the positive weights from the features files. Tags are not in it."""
    fields: Ints
    """The field (genre, author, tag...) of each feature, numbered from 0."""
    baskets: Csr | None = None
    """baskets x items: what one user took in one order or session, valued by its age in days. No model stores it."""
    user_features: Csr | None = None
    """users x attributes, sorted by attribute: positive weights. A user without any has an empty row."""
    vectors: Mapping[str, Floats] = field(default_factory=dict)
    """By name: items x dimensions, as they were given. An item without a vector has zeros."""

    @property
    def n_users(self) -> int:
        return self.histories.events.height

    @property
    def n_items(self) -> int:
        return self.catalogue.height

    @property
    def n_features(self) -> int:
        return self.catalogue.width

    @cached_property
    def features(self) -> Csr:
        """items x features: the catalogue's weights plus the number of users who gave each tag."""
        if self.histories.tags is None:
            return self.catalogue
        return self.catalogue.plus(self.histories.tag_counts(self.n_features))

    def keep(self, pairs: Mask) -> Interactions:
        """Only the marked pairs. The other pairs' tags leave the items' features with them.

        The baskets go, here and in `keep_events`, since they would still show what was left out.
        """
        return replace(self, histories=self.histories.keep(pairs), baskets=None)

    def keep_events(self, events: Mask) -> Interactions:
        """Only the marked events of the timeline."""
        return replace(self, histories=self.histories.keep_events(events), baskets=None)
