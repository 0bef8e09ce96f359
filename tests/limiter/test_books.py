import subprocess
from pathlib import Path

LIMITER = Path(__file__).parents[2] / "native/limiter"


def test_the_charge_for_pointers_is_exact_wherever_the_driver_puts_them(tmp_path):
    sources = [
        Path(__file__).with_name("books.c"),
        LIMITER / "core/pointers.c",
        LIMITER / "core/table.c",
    ]
    options = ["-O1", "-D_GNU_SOURCE", f"-I{LIMITER}", "-pthread"]
    subprocess.run(["cc", *options, *sources, "-o", tmp_path / "books"], check=True)
    assert subprocess.run([tmp_path / "books"], capture_output=True, text=True).stdout == "0 left\n"
