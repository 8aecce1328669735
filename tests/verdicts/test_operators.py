from coldlap.steps.operators import grown_most


def test_only_operators_with_a_real_share_of_the_growth_are_named():
    a_ms = {"conv": 5, "add": 1, "pool": 2, "gone": 9}
    b_ms = {"conv": 5.5, "add": 1.01, "pool": 1, "copy": 2}
    found = [(each.operator, each.a_ms, each.b_ms) for each in grown_most(a_ms, b_ms)]
    assert found == [("copy", 0, 2), ("conv", 5, 5.5)]
