"""The loop as an annotator meets it: through the commands, the real Label Studio and a real browser."""

import cv2
import numpy as np
import pytest

from builders import make_project, run, run_json
from ctds.io.images import decode_image
from ctds.io.masks import read_mask
from studio_server import tick, wait_for

pytest_plugins = ["studio_server"]
pytestmark = pytest.mark.studio

WIDTH, HEIGHT = 320, 256


class Editor:
    """Label Studio's editor, addressed in the image's own pixels."""

    def __init__(self, page):
        self.page = page
        self.canvas = page.locator(".konvajs-content").first

    def tinted(self):
        """Where the screen shows a class's colour. Both have far more blue than paper, steel or carbon."""
        shot = decode_image(self.page.screenshot(clip=self.canvas.bounding_box()), "screen").image
        red, green, blue = (
            cv2.resize(shot, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA).astype(int).transpose(2, 0, 1)
        )
        return blue > np.minimum(red, green) + 30

    def shows(self, mask):
        tinted = self.tinted()
        return tinted[mask != 0].mean() > 0.8 and tinted[mask == 0].mean() < 0.1

    def drag(self, start, end):
        box = self.canvas.bounding_box()
        for (x, y), button in [(start, self.page.mouse.down), (end, self.page.mouse.up)]:
            self.page.mouse.move(box["x"] + x * box["width"] / WIDTH, box["y"] + y * box["height"] / HEIGHT, steps=5)
            button()

    def press(self, name):
        with self.page.expect_response(lambda r: "/annotations" in r.url and r.request.method != "GET") as saved:
            self.page.locator("button", has_text=name).first.click()
        assert saved.value.ok


def test_a_stroke_painted_in_round_two_comes_back_with_its_prelabel(studio, page, tmp_path):
    with make_project(tmp_path, labelled=False, size=(WIDTH, HEIGHT), frames=3, empty_share=0) as project:
        first = run("-C", project.root, "prelabel", "--count", 3)
        assert studio.account.email in first.stderr
        assert studio.account.password not in first.output and studio.account.token not in first.output
        for task in studio.tasks(project):
            studio.submit(task, tick("no trace"))
        project.configure(project.config.changed(classes=("<b>tree</b>", "clustered")))
        url = run_json("-C", project.root, "prelabel", "--count", 3)["url"]
        task = studio.tasks(project)[3]
        sent = next(sent for sent in project.tasks.all() if sent.key == task["data"]["key"])
        prelabel = read_mask(project.store.mask(sent.prelabel))
        assert sent.round == 2 and prelabel.any()

        page.goto(url)
        editor = Editor(page)
        wait_for(lambda: editor.shows(prelabel), 60)
        for text in ("<b>tree</b>", "no trace", "unusable", sent.reason, "Original"):
            box = page.locator(".ctds-side").get_by_text(text).first.bounding_box()
            assert box["x"] + box["width"] < 1366 and box["y"] + box["height"] < 700, f"{text} is off the screen"

        page.keyboard.press("2")
        editor.drag((60, 240), (120, 240))
        editor.press("Submit")
        assert run_json("-C", project.root, "pull")["labels"] == 1
        (label,) = project.labels.history(sent.image)
        mask = read_mask(project.store.mask(label.mask))
        stroke = np.zeros_like(mask, bool)
        stroke[234:247, 54:127] = True
        assert not prelabel[240, 60:120].all()
        assert (mask[240, 60:120] == 2).all()
        assert np.array_equal(mask[~stroke], prelabel[~stroke])
        assert label.annotator == studio.account.email and label.seconds > 0

        page.goto(f"{studio.url}/projects/{task['project']}/data?task={task['id']}")
        wait_for(lambda: editor.shows(mask), 60)
        page.on("dialog", lambda dialog: dialog.accept())
        page.keyboard.press("ControlOrMeta+Backspace")
        page.keyboard.press("n")
        editor.press("Update")
        assert run_json("-C", project.root, "pull")["revised"] == 1
        assert [revision.foreground for revision in project.labels.history(sent.image)] == [label.foreground, 0]
        assert project.images.get(sent.image).label.foreground == 0
