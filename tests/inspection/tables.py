"""Tables in the tools' layouts, with values of our own."""

import json

NL = "\n"
PAIRED_DIES = """\
+------------------------------------------------------------------------------------------------+
| npu-smi 2.1.0                    Version: 25.0.rc1.1                                           |
+---------------------------+---------------+----------------------------------------------------+
| NPU   Name                | Health        | Power(W)    Temp(C)           Hugepages-Usage(page)|
| Chip  Phy-ID              | Bus-Id        | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        |
+===========================+===============+====================================================+
| 3     Ascend910           | OK            | 150.5       41                7    / 9             |
| 0     6                   | 0000:1A:00.0  | 12          5    / 6          12345/ 65536         |
+------------------------------------------------------------------------------------------------+
| 3     Ascend910           | Critical      | -           97                0    / 0             |
| 1     7                   | 0000:1B:00.0  | 0           0    / 0          300  / 65536         |
+===========================+===============+====================================================+
+---------------------------+---------------+----------------------------------------------------+
| NPU     Chip              | Process id    | Process name             | Process memory(MB)      |
+===========================+===============+====================================================+
| 3       0                 | 4711          |                          | 12000                   |
| 3       1                 | 4712          | train job 2              | 110                     |
+===========================+===============+====================================================+
"""

ONE_CHIP_CARDS = """\
+--------+--------------+---------------+-----------------------------------------------------+
| NPU ID | Name         | Health        | Power(W)    Temp(C)           Hugepages-Usage(page) |
|        |              | Bus-Id        | NPU Util(%) Memory-Usage(MB)  HBM-Usage(MB)         |
+========+==============+===============+=====================================================+
| 5      | Ascend950DT  | UNKNOWN       | 300.0       50                0     / 0             |
|        |              | NA            | 99          0    / 0          4000  / 98304         |
+========+==============+===============+=====================================================+
| NPU ID          | Process id | Process name | Process memory(MB) | Process id in container |
+=================+============+==============+====================+=========================+
| 5               | 900        | python3      | 3000               | 12                      |
"""

MAPPING = """\
\tNPU ID        Chip ID       Chip Logic ID       Chip Name
\t8             0             0                   Ascend 310P3
\t8             1             -                   Mcu
"""

BRIDGED_PAIRS = """\
\t\x1b[4mGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m
GPU0\t X \tNV12\tSYS\tSYS\tPIX\t0-7,16-23\t0\t\tN/A
GPU1\tNV12\t X \tSYS\tSYS\tNODE\t0-7,16-23\t0\t\tN/A
GPU2\tSYS\tSYS\t X \tNV12\tSYS\t8-15\t1\t\tN/A
GPU3\tSYS\tSYS\tNV12\t X \tSYS\t8-15\t1\t\tN/A
NIC0\tPIX\tNODE\tSYS\tSYS\t X

NIC Legend:

  NIC0: mlx5_0
"""


def matrix(prefix, count, link):
    names = [f"{prefix}{number}" for number in range(count)]
    rows = [
        [name, *("X" if one == other else link(one, other) for other in range(count))]
        for one, name in enumerate(names)
    ]
    return "".join("".join(f"{cell:<10}" for cell in row) + "\n" for row in (["", *names], *rows))


def _each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines()).encode()


PASTES = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "gbk remark": lambda text: f"输出如下\n{text}".encode("gbk"),
    "prompts": lambda text: f"[root@n1 ~]# npu-smi info | tee x\n{text}\n(base) $ exit\n".encode(),
    "fenced": lambda text: f"GPU0 is slow:\n```text\n{text}```\nGPU1 IS fine\n".encode(),
    "stripped": lambda text: text.strip().encode(),
    "indented": _each_line(lambda line: f"    {line}"),
    "quoted": _each_line(lambda line: f"> {line}"),
    "logged": _each_line(lambda line: f"web-1  | 2030-01-02T03:04:05Z {line}"),
    "coloured": _each_line(lambda line: "\x1b[1;32m" + line.replace("OK", "\x1b[32mOK\x1b[m")),
    "colours without escapes": _each_line(lambda line: f"[4m{line}[0m"),
    "double spaced": _each_line(lambda line: f"{line}\n"),
    "spaces collapsed": _each_line(lambda line: " ".join(line.split())),
    "a json string": lambda text: json.dumps({"stdout": text}).encode(),
    "json lines": lambda text: json.dumps(text.splitlines(), indent=2).encode(),
    "html": lambda text: f"<pre>{text.replace(' ', '&nbsp;').replace(NL, '<br>')}</pre>".encode(),
    "backticks": lambda text: f"`{text.strip()}`".encode(),
    "cat -v": _each_line(lambda line: f"{line}^M"),
    "grep -n": _each_line(lambda line: f"12:{line}"),
    "kubectl logs --prefix": _each_line(lambda line: f"[pod/web/main] {line}"),
    "no-break spaces": _each_line(lambda line: line.replace(" ", "\u00a0")),
}
