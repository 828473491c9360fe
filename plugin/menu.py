"""The menu lists each user's steps in the order of the work, under Plugins and under the toolbar's leaf."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from qgis.gui import QgisInterface
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QMenu, QToolButton

from . import core_link

Steps = Mapping[str, Callable[[], None]]

_TITLE = "&Phenoscout"


class Menu:
    """The menu has a group of steps under each heading. `actions` has each step by its text."""

    def __init__(self, iface: QgisInterface, groups: Mapping[str, Steps]) -> None:
        self._iface = iface
        self.popup = QMenu(iface.mainWindow())
        self.actions: dict[str, QAction] = {}
        for heading, steps in groups.items():
            self.popup.addSeparator()
            if heading:
                # Many styles draw no title on a separator.
                self.popup.addAction(heading).setEnabled(False)
            for text, act in steps.items():
                self.actions[text] = action = self.popup.addAction(text)
                action.triggered.connect(lambda _checked, act=act: act())
        for action in self.popup.actions():
            iface.addPluginToMenu(_TITLE, action)
        self.button = QToolButton()
        self.button.setIcon(QIcon(str(core_link.PLUGIN / "icon.svg")))
        self.button.setToolTip("Phenoscout")
        self.button.setMenu(self.popup)
        self.button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self._in_toolbar = iface.addToolBarWidget(self.button)

    def remove(self) -> None:
        """Take the menu and its button out of QGIS."""
        for action in self.popup.actions():
            self._iface.removePluginMenu(_TITLE, action)
        self._iface.removeToolBarIcon(self._in_toolbar)
        self.popup.deleteLater()
        self._in_toolbar.deleteLater()
