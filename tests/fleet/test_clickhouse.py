"""The commands of docs/fleet.md, on two shards that listen on loopback only."""

import collections
import json
import pathlib
import re
import socket
import subprocess
import time

import debian
import opa
from harness import TIMEOUT, TOP, Case, built, info, need, record, rows, run
from profiles import APP, LOAD, MAIN, frame, samples, shop

PAGE = (TOP / "docs" / "fleet.md").read_text()
DEPLOY = 1772460000
HOUR = 3600
ODD_NAME = "a\"b\\c'd;\té😀"

CONFIGURATION = """<yandex>
<logger><level>warning</level><log>{home}/log</log></logger>
<listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
<path>{home}/</path><mark_cache_size>5368709120</mark_cache_size>
<remote_servers><fleet>{shards}</fleet></remote_servers>
<profiles><default/></profiles><quotas><default/></quotas>
<users><default><password/><networks><ip>127.0.0.1</ip></networks>
<profile>default</profile><quota>default</quota></default></users>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


def free_ports(count):
    holders = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [holder.getsockname()[1] for holder in holders]
    for holder in holders:
        holder.close()
    return ports


def client(port, *arguments, **options):
    return run("clickhouse-client", "--host=127.0.0.1", f"--port={port}", *arguments, **options)


def select(port, query):
    text = client(port, "--format=JSONEachRow", "--output_format_json_quote_64bit_integers=0",
                  "--query", query).stdout
    return [tuple(json.loads(line).values()) for line in text.splitlines()]


def reported(*arguments):
    """Samples and weights by function."""
    result = collections.defaultdict(lambda: [0, 0])
    for row in rows("-l", "--inlines", *arguments):
        result[row["symbol"]][0] += row["samples"]
        result[row["symbol"]][1] += row["weight"]
    return result


class ClickHouse(Case):
    def start_shards(self):
        need("clickhouse-client")
        root = debian.for_this_machine("clickhouse", "clickhouse-server")
        ports = free_ports(2)
        for port in ports:
            home = self.here / f"shard{port}"
            home.mkdir()
            (home / "config.xml").write_text(CONFIGURATION.format(
                home=home, port=port, shards="".join(map(SHARD.format, ports))))
            server = self.start(root / "usr" / "sbin" / "clickhouse-server",
                                f"--config-file={home}/config.xml", cwd=home)
            deadline = time.monotonic() + TIMEOUT
            while subprocess.run(["clickhouse-client", "--host=127.0.0.1", f"--port={port}",
                                  "--query=SELECT 1"], capture_output=True).returncode:
                if server.poll() is not None or time.monotonic() > deadline:
                    self.fail("the server did not start:\n" + (home / "log").read_text())
                time.sleep(0.1)
        return ports

    def invent(self, host, start, extra=()):
        return opa.write(self.here / f"{host}-{start}.opa", shop(process="shop") + list(extra),
                         host=host, start=start * 10**9)

    def test_two_shards_give_the_totals_of_opreport(self):
        slower = samples(60, MAIN, LOAD, process="shop", weight=3000000)
        odd = samples(3, MAIN, frame(APP, ODD_NAME, 0x1400), process="shop", cpu=-1)
        hosts = [f"web{number}" for number in range(6)]
        old = [self.invent(host, DEPLOY - 1) for host in hosts]
        new = [self.invent(host, DEPLOY, slower + odd) for host in hosts]
        real = record(built("shares.c", "-g"), 300, options=["-e", "cpu-clock"])
        archives = [*old, *new, self.invent("web0", DEPLOY + HOUR), real]

        ports = self.start_shards()
        tables, top, with_callees, by_host, around_deploy = blocks("sql")
        for port in ports:
            client(port, "--multiquery", "--query", tables)
        pathlib.Path("clickhouse-client.xml").write_text(
            f"<config><host>127.0.0.1</host><port>{ports[0]}</port></config>")
        load, = (block for block in blocks("sh") if "clickhouse-client" in block)
        for archive in archives:
            run("bash", "-o", "pipefail", "-c", load.replace("run.opa", str(archive)))

        held = [select(port, "SELECT count() FROM samples_local")[0][0] for port in ports]
        self.assertGreater(min(held), 0)
        self.assertEqual(sum(held), sum(int(info(archive)["samples"]) for archive in archives))

        expected = reported(*archives)
        found = select(ports[1], top)
        self.assertEqual(len(found), min(len(expected), 20))
        self.assertIn(ODD_NAME.replace("\t", "\\x09"), [row[0] for row in found])
        for function, hits, seconds in found:
            self.assertEqual([hits, round(seconds * 1e9)], expected[function], function)

        beneath = {function: hits for function, hits, _ in select(ports[1], with_callees)}
        for function in ("main", "walk", "load", "sixty"):
            self.assertEqual(beneath[function], sum(
                count for count, _ in reported(*archives, f"focus:{function}").values()))

        found = select(ports[0], by_host)
        self.assertEqual(sum(row[2] for row in found), sum(held))
        for host, process, hits, seconds in found:
            own = reported(*archives, f"host:{host}", f"comm:{process}").values()
            self.assertEqual([hits, round(seconds * 1e9)], list(map(sum, zip(*own))))

        found = select(ports[0], around_deploy)
        self.assertEqual(found[0][0], "load")
        before, after = reported(*old), reported(*new)
        self.assertEqual({name: (round(a * 1e9), round(b * 1e9)) for name, a, b in found},
                         {name: (before[name][1], after[name][1]) for name in after})
