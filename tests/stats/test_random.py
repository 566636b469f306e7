import numpy as np

from suffice.stats._random import splitmix64, text_positions


def next_splitmix64(state):
    """The generator one step at a time, in Python's integers."""
    state = (state + 0x9E3779B97F4A7C15) % 2**64
    bits = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return state, bits ^ bits >> 31


def test_any_position_gives_what_the_generator_gives_in_turn():
    assert next_splitmix64(0)[1] == 0xE220A8397B1DCDAF
    state = key = 2**64 - 12345
    expected = []
    for _ in range(50):
        state, bits = next_splitmix64(state)
        expected.append((bits >> 11) / 2**53)
    assert splitmix64(np.arange(50, 0, -1), key).tolist() == expected[::-1]


def test_a_text_has_the_position_that_b2sum_gives():
    assert text_positions(["é", "é"]).tolist() == [0xCB1ABF8BEFF3192F] * 2
    assert text_positions([]).tolist() == []
