"""The set-up dialog installs the core in one click, holds its settings, and copies the diagnostics."""

from __future__ import annotations

import os

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsSettings,
)
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt import QtWidgets
from qgis.PyQt.QtCore import Qt, pyqtSignal

from . import core_link, installation, installer

_HINTS = {
    "python": "none: install one",
    "index": "the ordinary one",
    "torch_index": f"PyTorch's own; or '{installation.ORDINARY_INDEX}'",
    "interpreter": "3.11 to 3.13, downloaded if need be",
}


class _Feedback(QgsProcessingFeedback):
    """This feedback hands lines from the task's thread to the window's."""

    line = pyqtSignal(str)

    def pushConsoleInfo(self, text: str) -> None:
        self.line.emit(text)

    def setProgressText(self, text: str) -> None:
        self.line.emit(f"{text}…")

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.line.emit(error)


class SetupDialog(QtWidgets.QDialog):
    """This dialog runs `phenoscout:setup` in the background, and shows its log."""

    def __init__(self, parent: QtWidgets.QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Set up Phenoscout")
        self.resize(620, 460)
        self.task: QgsProcessingAlgRunnerTask | None = None
        self.status = QtWidgets.QLabel()
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self.status.setWordWrap(True)
        self.build = QtWidgets.QComboBox()
        self.build.addItems(list(installation.TORCH_INDEXES))
        self.start = QtWidgets.QPushButton("Set up")
        self.start.clicked.connect(self._start_or_stop)
        self.copy = QtWidgets.QPushButton("Copy diagnostics")
        self.copy.clicked.connect(lambda: QtWidgets.QApplication.clipboard().setText(installer.diagnostics()))
        self.bar = QtWidgets.QProgressBar()
        self.log = QtWidgets.QPlainTextEdit()
        self.log.setReadOnly(True)

        advanced = QgsCollapsibleGroupBoxBasic("Advanced")
        form = QtWidgets.QFormLayout(advanced)
        self.fields = {}
        for name, label in core_link.SETTINGS.items():
            self.fields[name] = field = QtWidgets.QLineEdit(core_link.setting(name))
            field.setPlaceholderText(_HINTS[name])
            field.textChanged.connect(lambda text, name=name: self._save(name, text))
            form.addRow(label, field)
        self.fields["python"].setDisabled(bool(os.environ.get("PHENOSCOUT_PYTHON")))
        advanced.setCollapsed(True)
        row = QtWidgets.QHBoxLayout()
        for widget in (QtWidgets.QLabel("Compute on"), self.build, self.start):
            row.addWidget(widget)
        row.addStretch()
        row.addWidget(self.copy)
        layout = QtWidgets.QVBoxLayout(self)
        layout.addWidget(self.status)
        layout.addLayout(row)
        for widget in (advanced, self.bar, self.log):
            layout.addWidget(widget)
        self._show_status()

    def stop(self) -> None:
        """Cancel a running set-up."""
        if self.task:
            self.task.cancel()

    def _start_or_stop(self) -> None:
        if self.task:
            self.stop()
            return
        self.log.clear()
        self._context = QgsProcessingContext()
        self._feedback = _Feedback()
        self._feedback.line.connect(self.log.appendPlainText)
        self._feedback.progressChanged.connect(self._show_progress)
        algorithm = QgsApplication.processingRegistry().algorithmById("phenoscout:setup")
        self.task = QgsProcessingAlgRunnerTask(
            algorithm, {"BUILD": self.build.currentIndex()}, self._context, self._feedback
        )
        self.task.executed.connect(self._finish)
        self.start.setText("Cancel")
        self.status.setText("Setting up. You can go on working meanwhile.")
        QgsApplication.taskManager().addTask(self.task)

    def _show_progress(self, percent: float) -> None:
        self.bar.setValue(round(percent))

    def _finish(self, succeeded: bool, _results: object) -> None:
        self.task = None
        self.start.setText("Set up")
        self.status.setText(
            "Phenoscout is ready."
            if succeeded
            else "The set-up did not finish; see below. You can run it again."
        )

    def _save(self, name: str, text: str) -> None:
        QgsSettings().setValue(f"phenoscout/{name}", text)
        self._show_status()

    def _show_status(self) -> None:
        reason = core_link.problem()
        if core_link.own_python():
            self.status.setText(reason or f"Phenoscout uses {core_link.python()}. 'Set up' only checks it.")
        elif reason:
            self.status.setText(
                f"{reason.partition('. ')[0]}. The set-up installs about 1.2 GB of packages into "
                f"{core_link.home()}, and changes nothing in QGIS itself."
            )
        else:
            self.status.setText("Phenoscout is ready.")
