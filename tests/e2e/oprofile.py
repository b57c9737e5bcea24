"""Writes sessions as OProfile stores them."""

import collections
import pathlib
import struct

# `header` is the struct format up to the modification time.
Layout = collections.namedtuple("Layout", "version header size speed_at mtime_at time_size")
X86_64 = Layout(0x13, "<4s6I4xdQ", 72, 32, 40, 8)
I386 = Layout(0x13, "<4s6IdQ", 64, 28, 36, 8)
PPC64 = Layout(0x13, ">4s6I4xdQ", 72, 32, 40, 8)
OLD_X86_64 = Layout(0x11, "<4s6I4xdQ", 88, 32, 40, 8)
OLD_I386 = Layout(0x11, "<4s6IdI", 76, 28, 36, 4)
CYCLES = "CPU_CLK_UNHALTED.100000.0"


def place(image):
    """A path, or what already begins with {kern} or {anon."""
    return image if str(image).startswith("{") else f"{{root}}{image}"


class Session:
    def __init__(self, directory, layout=X86_64, name="current"):
        self.directory, self.layout = pathlib.Path(directory), layout
        self.path = self.directory / "samples" / name
        self.path.mkdir(parents=True)

    def write_abi(self):
        layout = self.layout
        items = {"sizeof_odb_key_t": 8, "sizeof_odb_index_t": 4, "sizeof_odb_value_t": 4,
                 "sizeof_odb_node_nr_t": 4, "sizeof_odb_descr_t": 32, "sizeof_odb_node_t": 16,
                 "sizeof_struct_opd_header": layout.size, "offsetof_node_key": 0,
                 "offsetof_node_value": 8, "offsetof_descr_size": 0,
                 "offsetof_descr_current_size": 4, "offsetof_header_cpu_type": 8,
                 "offsetof_header_is_kernel": 24, "offsetof_header_cpu_speed": layout.speed_at,
                 "offsetof_header_mtime": layout.mtime_at,
                 "little_endian": int(layout.header[0] == "<")}
        if layout.version < 0x13:
            items["sizeof_time_t"] = layout.time_size
        (self.directory / "abi").write_text("".join(f"{a} {b}\n" for a, b in items.items()))

    def add(self, application, image, counts, mtime=0, callee=None, is_kernel=False, event=CYCLES,
            ids="all.all.all"):
        """With a callee, the keys of `counts` are pairs of offsets."""
        path = self.path / place(application) / "{dep}" / place(image)
        if callee:
            path = path / "{cg}" / place(callee)
            counts = {start << 32 | end: count for (start, end), count in counts.items()}
        layout, order = self.layout, self.layout.header[0]
        period, mask = map(int, event.split(".")[-2:])
        header = struct.pack(layout.header, b"DAE\n", layout.version, 69, 0x76, mask, period,
                             is_kernel, 2400.5, int(mtime))
        capacity = max(128, 1 << len(counts).bit_length())
        nodes = b"".join(struct.pack(order + "QII", *node, 0) for node in [(0, 0), *counts.items()])
        path.mkdir(parents=True, exist_ok=True)
        path /= f"{event}.{ids}"
        path.write_bytes(header.ljust(layout.size, b"\1")
                         + struct.pack(order + "II24x", capacity, len(counts) + 1)
                         + nodes.ljust(20 * capacity, b"\0"))
        return path
