"""This module names the cause of a failed set-up from what pip, uv or Python printed. It needs no QGIS."""

from __future__ import annotations

import re

_CAUSES = (
    (
        r"no space left|not enough space|disk quota",
        "The disk is full. Make room.",
    ),
    (
        r"DLL load failed",
        "Windows lacks a current Visual C++ runtime. Install https://aka.ms/vs/17/release/vc_redist.x64.exe.",
    ),
    (
        r"invalid peer certificate|certificate.verify.failed|UnknownIssuer",
        "The server's certificate is not trusted. If your company inspects web traffic, have its certificate "
        "added to the system's store.",
    ),
    (
        r"proxy.?authentication|proxy authorization",
        "The proxy asks for a login. Check the user and the password in the proxy settings.",
    ),
    (
        r"\b(401|403)\b.{0,20}(unauthorized|forbidden)",
        "The package index refused the request. Check its address and your login there.",
    ),
    (
        r"dns error|name resolution|name or service not known|getaddrinfo|connection (refused|reset)"
        r"|tcp connect error|tunnel error|timed out|ProxyError|network is unreachable",
        "The server can't be reached. Check the network, the proxy settings and the address of the index.",
    ),
    (
        r"file.?name.{0,20}too long|long.?path",
        "A path is too long for Windows. Turn on long paths in Windows, or use a folder with a shorter path.",
    ),
    (
        r"used by another process",
        "A file is in use. Wait for Phenoscout's running jobs, or for the virus scanner, to end.",
    ),
    (
        r"permission denied|access is denied|read-only file system|blocked (by|this)",
        "A file can't be written or run. Check the folder's permissions, and the virus scanner's quarantine.",
    ),
    (
        r"no interpreter found|no download found",
        "No suitable Python was found. Install a 64-bit Python 3.12.",
    ),
    (
        r"no (usable )?wheels|no matching distribution|not found in the (package registry|provided)"
        r"|no version of|ResolutionImpossible",
        "The index has no ready-made build of a package for this computer and this Python. If you named an "
        "index or a Python, check those. Otherwise see the table of systems in the manual.",
    ),
)
"""Each pattern has its cause and cure. The first that matches wins, as one failure brings on others."""


def cause_of(output: str) -> str:
    """Return the cause and cure of a failure that printed this. An unknown one is not guessed at."""
    words = " ".join(output.split())
    for pattern, cause in _CAUSES:
        if re.search(pattern, words, re.IGNORECASE):
            return cause
    return "The installer's own words give the cause."
