"""Commands under strace, in a network namespace that has a local network and a route that leads nowhere."""

import ipaddress
import re
import shutil

import pytest

from benchmarks.rigs.running import environment, run

PROGRAMS = ("strace", "ip", "curl")
NETWORK = """
ip link set lo up
ip link add lan type veth peer name nowhere && ip link set lan up && ip link set nowhere up
ip address add 192.0.2.2/24 dev lan && ip route add default via 192.0.2.1
exec strace --follow-forks --seccomp-bpf --decode-fds=socket -qq -o calls -e signal=none \\
    -e trace=connect,listen,sendto,sendmsg,sendmmsg sh -ec "$0"
"""
ADDRESS = re.compile(
    r'inet_addr\("(.*?)"\)|inet_pton\(AF_INET6, "(.*?)"|listen\(\d+<TCP(?:v6)?:\[\[?(.*?)\]?:\d+\]'
)


def traced(commands, folder, **variables):
    """The network calls of the commands that name an address, and those of them that leave loopback."""
    if not all(map(shutil.which, PROGRAMS)) or run("unshare", "-rn", "true", check=False).returncode:
        pytest.skip(f"needs {', '.join(PROGRAMS)} and network namespaces")
    run("unshare", "-rn", "sh", "-ec", NETWORK, commands, cwd=folder, env=environment(**variables))
    lines = (folder / "calls").read_text(errors="replace").splitlines()
    calls = [(line, found) for line in lines if (found := ADDRESS.search(line)) and "NETLINK" not in line]
    addresses = [(line, ipaddress.ip_address("".join(found.groups("")))) for line, found in calls]
    outside = [line for line, one in addresses if not (getattr(one, "ipv4_mapped", None) or one).is_loopback]
    return [line for line, _ in calls], outside
