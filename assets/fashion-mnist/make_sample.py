"""Cuts the embedded sample from the full set: python make_sample.py FULL_SET_FOLDER"""

import gzip
import struct
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

PER_CLASS = {"train": 340, "t10k": 100}


def read_idx(path: Path) -> NDArray[np.uint8]:
    data = gzip.decompress(path.read_bytes())
    shape = struct.unpack_from(f">{data[3]}I", data, 4)
    return np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)


def write_idx(path: Path, array: NDArray[np.uint8]) -> None:
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.tobytes(), mtime=0))


def main(source: Path) -> None:
    for part, count in PER_CLASS.items():
        names = [f"{part}-images-idx3-ubyte.gz", f"{part}-labels-idx1-ubyte.gz"]
        images, labels = (read_idx(source / name) for name in names)
        firsts = [np.flatnonzero(labels == label)[:count] for label in range(10)]
        rows = np.sort(np.concatenate(firsts))
        for name, array in zip(names, (images, labels), strict=True):
            write_idx(Path(__file__).with_name(name), array[rows])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
