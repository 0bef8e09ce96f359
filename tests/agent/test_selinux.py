"""On the labels alone: no kernel here enforces them."""

import os

import pytest

from kubexpu.agent.selinux import ATTRIBUTE, share_with_containers


def test_a_labelled_directory_gets_the_type_that_containers_may_use(tmp_path):
    try:
        os.setxattr(tmp_path, ATTRIBUTE, b"system_u:object_r:var_lib_t:s0\0")
    except OSError as error:
        pytest.skip(f"no label can be set here: {error}")
    share_with_containers(tmp_path)
    assert os.getxattr(tmp_path, ATTRIBUTE).split(b":")[2:] == [b"container_file_t", b"s0\0"]


def test_a_host_without_labels_gets_none_and_no_complaint(tmp_path, caplog):
    if ATTRIBUTE in os.listxattr(tmp_path):
        pytest.skip("this host has labels")
    share_with_containers(tmp_path)
    assert ATTRIBUTE not in os.listxattr(tmp_path)
    assert not caplog.records
