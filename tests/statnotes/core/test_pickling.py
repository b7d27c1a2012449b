"""A `Picklable` may hold a lambda, and may refer back to itself."""

import pickle

from statnotes.core.tables import Picklable


class Multiplier(Picklable):
    def __init__(self, factor):
        self.factor = factor
        self.callbacks = [self.get_factor, lambda x: self.factor * x]

    def get_factor(self):
        return self.factor


def test_references_to_self_are_restored_to_the_copy():
    copy = pickle.loads(pickle.dumps(Multiplier(2)))
    copy.factor = 3
    get_factor, multiply = copy.callbacks
    assert (get_factor(), multiply(5)) == (3, 15)
