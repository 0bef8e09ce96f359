from kubexpu.agent.labels import plan_labels


def apply(wanted, labels, annotations):
    changes, annotations = plan_labels(wanted, labels, annotations)
    return {key: value for key, value in (labels | changes).items() if value}, annotations


def test_our_labels_follow_the_hardware():
    labels, record = apply({"driver": "1", "gone": "x"}, {}, {})
    labels, record = apply({"driver": "2"}, labels, record)
    assert labels == {"driver": "2"}
    assert plan_labels({"driver": "2"}, labels, record) == ({}, record)


def test_a_label_that_was_there_first_is_never_changed_or_removed():
    labels, record = apply({"same": "1", "other": "ours"}, {"same": "1", "other": "theirs"}, {})
    labels, record = apply({"other": "new"}, labels, record)
    assert labels == {"same": "1", "other": "theirs"}


def test_a_label_that_an_operator_changes_becomes_theirs():
    _, record = apply({"accelerator": "ours"}, {}, {})
    labels, record = apply({"accelerator": "newer"}, {"accelerator": "theirs"}, record)
    assert apply({}, labels, record)[0] == {"accelerator": "theirs"}


def test_a_garbled_record_owns_nothing():
    assert apply({"a": "2"}, {"a": "1"}, {"kubexpu.io/labels": "{"})[0] == {"a": "1"}
