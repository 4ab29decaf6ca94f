import numpy as np
import pytest
import safetensors.numpy

from model import tensor_file
from model.errors import InputError

ARRAYS = {
    "odd": np.arange(3, dtype=np.uint8),
    "scalar": np.array(2.5, np.float32),
    "empty": np.zeros((0, 3)),
    "strided": np.arange(6, dtype=np.int64).reshape(2, 3).T,
    "switches": np.array([True, False]),
    "half": np.ones(2, np.float16),
}


def test_the_safetensors_library_reads_what_is_written():
    loaded = safetensors.numpy.load(tensor_file.encode("weights", ARRAYS))
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)


def test_no_flipped_bit_changes_what_is_read_unnoticed(tmp_path):
    content, path = tensor_file.encode("weights", ARRAYS, epoch=3), tmp_path / "file"
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        try:
            arrays, header = tensor_file.read("weights", path)
        except InputError:
            continue
        assert content.index(b"crc32") <= place < content.index(b"crc32") + 5  # As if of 0.2.0.
        assert (arrays.keys(), header["epoch"]) == (ARRAYS.keys(), 3)


def test_a_file_that_is_cut_short_is_called_damaged(tmp_path):
    for length in 0, 5, 50, -1:
        (tmp_path / "file").write_bytes(tensor_file.encode("weights", ARRAYS)[:length])
        with pytest.raises(tensor_file.DamagedFile, match="is damaged"):
            tensor_file.read("weights", tmp_path / "file")
