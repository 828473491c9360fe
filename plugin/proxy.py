"""QGIS's proxy settings are passed on to the programs that download."""

from __future__ import annotations

import re
from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager
from qgis.PyQt.QtNetwork import QNetworkProxy


def proxy_variables() -> dict[str, str]:
    """Return QGIS's proxy as the environment variables that pip, uv and the model hub's client read."""
    manager = QgsNetworkAccessManager.instance()
    proxy = manager.fallbackProxy()
    if not proxy.hostName():
        return {}
    scheme = "socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), safe='')}:{quote(proxy.password(), safe='')}@" if proxy.user() else ""
    address = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    variables = {"http_proxy": address, "https_proxy": address}
    if hosts := [re.sub(r"^\w+://|[:/].*", "", url) for url in manager.noProxyList() if url]:
        variables["no_proxy"] = ",".join(hosts)
    return variables | {name.upper(): value for name, value in variables.items()}


def without_passwords(text: str) -> str:
    """Hide the login of every address in a text."""
    return re.sub(r"(?<=://)[^/\s@]+@", "***@", text)
