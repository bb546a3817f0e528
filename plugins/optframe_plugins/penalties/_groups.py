"""Groups of features, from the columns of a frame and from labels given by name."""

from typing import Any

import numpy as np

import optframe as of


def bound_groups(columns: of.Columns, groups: Any, factors: Any) -> tuple[Any, Any]:
    """Return a group for each feature, and the groups' factors by position.

    A column with no label is a group of its own, with all its levels. Such groups come last.
    """
    one_each = isinstance(groups, np.ndarray) and len(groups) == len(columns.sources)
    if one_each and not of.has_names(factors):
        return groups, factors
    labels = columns.per_feature(groups, None, "groups")
    if labels is None and len(columns.sources) == len(columns.names):
        return None, columns.per_feature(factors, 1, "factors")
    if labels is None:
        labels = [None] * len(columns.sources)
    if not columns or np.shape(labels) != columns.sources.shape:  # `check` words the error
        return labels, of.Columns().per_feature(factors, 1, "factors")
    if any(label != label for label in labels):
        raise ValueError("groups has a missing label")
    distinct = sorted(set(labels) - {None}, key=lambda label: (isinstance(label, str), label))
    places = {label: i for i, label in enumerate(distinct)}
    own = (len(places) + columns.sources).tolist()
    numbers = np.unique([*map(places.get, labels, own)], return_inverse=True)[1]
    named = columns.named(factors, "factors")
    if named is None:
        return numbers, factors if factors is None else np.asarray(factors)
    by_label = {i: named.pop(str(label)) for label, i in places.items() if str(label) in named}
    for number, factor in zip(numbers, columns.per_feature(named, None, "factors"), strict=True):
        if factor is not None and by_label.setdefault(number, factor) != factor:
            raise ValueError("factors gives different numbers to the columns of one group")
    return numbers, [by_label.get(number, 1) for number in range(numbers.max() + 1)]
