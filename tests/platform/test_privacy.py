"""Nothing listens beyond loopback, and nothing asks for an outside address.

The commands run under strace in a network namespace of their own, which has a local network and a route to
the outside that leads nowhere.
"""

import ipaddress
import re
import shutil
import sys
import tempfile

import pytest

from tests.platform.running import ROOT, environment, run

NETWORK = """
ip link set lo up
ip link add lan type veth peer name nowhere && ip link set lan up && ip link set nowhere up
ip address add 192.0.2.2/24 dev lan && ip route add default via 192.0.2.1
exec strace --follow-forks --seccomp-bpf --decode-fds=socket -qq -o calls -e signal=none \\
    -e trace=connect,listen,sendto,sendmsg,sendmmsg sh -ec "$0"
"""
COMMANDS = """
until_listening() { until ss -Hltn "sport = $1" | grep -q .; do sleep 0.5; done; }
mofkit prepare --table labels.csv --cifs "$CIFS" --out corpus
mofkit cluster & cluster=$!
until [ -e .mofkit-cluster.json ]; do sleep 0.5; done
ray job submit -- "$JOB" --corpus corpus --target density --name q --preset tiny --workers 2 --set epochs=1
mofkit ui & ui=$!
until_listening 5050
kill $cluster $ui
wait
"""
ADDRESS = re.compile(
    r'inet_addr\("(.*?)"\)|inet_pton\(AF_INET6, "(.*?)"|listen\(\d+<TCP(?:v6)?:\[\[?(.*?)\]?:\d+\]'
)


def traced(commands, folder, **variables):
    """The network calls of the commands that name an address, and those of them that leave loopback."""
    if not all(map(shutil.which, ("strace", "ip"))) or run("unshare", "-rn", "true", check=False).returncode:
        pytest.skip("needs strace, ip and network namespaces")
    run("unshare", "-rn", "sh", "-ec", NETWORK, commands, cwd=folder, env=environment(**variables))
    calls = [
        (line, found) for line in (folder / "calls").open(errors="replace") if (found := ADDRESS.search(line))
    ]
    addresses = [(line, ipaddress.ip_address("".join(found.groups("")))) for line, found in calls]
    outside = [line for line, one in addresses if not (getattr(one, "ipv4_mapped", None) or one).is_loopback]
    return [line for line, _ in calls], outside


def test_the_trace_notices_both_faults(tmp_path):
    faults = (
        "import socket as s; s.create_server(('', 0)); s.socket(type=s.SOCK_DGRAM).connect(('192.0.2.9', 9))"
    )
    _, outside = traced(f'{sys.executable} -c "{faults}"', tmp_path)
    assert ["listen(" in outside[0], "192.0.2.9" in outside[1]] == [True, True]


def test_training_and_its_servers_stay_on_loopback(cifs, labels, tmp_path):
    labels[:40].to_csv(tmp_path / "labels.csv", index=False)
    with tempfile.TemporaryDirectory(dir="/tmp") as ray_folder:
        variables = {"CIFS": cifs, "JOB": ROOT / "jobs/finetune.py"}
        calls, outside = traced(COMMANDS, tmp_path, RAY_TMPDIR=ray_folder, **variables)
    assert sum("listen(" in call for call in calls) > 20
    assert outside == []
