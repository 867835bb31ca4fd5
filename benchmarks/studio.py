"""Push and pull pre-labelled 1280x1024 frames on a temporary Label Studio, beside the SDK's way of doing each.

Usage: python benchmarks/studio.py [FRAMES]
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from label_studio_sdk.converter import brush

import ctds
from ctds.annotation.label_studio import editor
from ctds.annotation.label_studio.client import Client
from ctds.annotation.label_studio.connection import connect
from ctds.annotation.protocol import Task
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask, read_mask
from ctds.records import Picture
from ctds.storage.config import Config
from ctds.synthetic.specimens import grow_specimen

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from studio_server import private_server

WIDTH, HEIGHT = 1280, 1024
PLAIN_EDITOR = """<View><Image name="image" value="$image"/>
<BrushLabels name="mask" toName="image"><Label value="dendritic"/></BrushLabels></View>"""


def make_tasks(folder: Path, count: int) -> list[Task]:
    """Eight generated specimens in turn, each with its whole dendritic trace as the pre-label."""
    files = []
    for seed in range(8):
        *_, (image, trace) = grow_specimen(np.random.default_rng(seed), "dendritic", 2, (WIDTH, HEIGHT))
        files.append((Picture(folder / f"{seed}.png"), folder / f"{seed}-mask.png"))
        files[-1][0].path.write_bytes(encode_png(image))
        files[-1][1].write_bytes(encode_mask(trace.astype(np.uint8)))
    return [
        Task(f"k{n}", "", f"{n}.png", files[n % 8][0], WIDTH, HEIGHT, files[n % 8][1], "", 0.5, 1) for n in range(count)
    ]


def push_one_by_one(client: Client, tasks: list[Task]) -> None:
    """Uploads each stored file as it is, so it has less to do than ctds, which enhances it and sends both."""
    number = client.sdk.projects.create(title="One by one", label_config=PLAIN_EDITOR).id
    for task in tasks:
        files = {"file": (task.source, task.picture.path.read_bytes())}
        made = client.request("POST", f"/api/projects/{number}/import?return_task_ids=true", files=files).json()
        value = {"format": "rle", "rle": brush.mask2rle(read_mask(task.prelabel) * 255), "brushlabels": ["dendritic"]}
        region = {"type": "brushlabels", "from_name": editor.BRUSH, "to_name": editor.IMAGE, "value": value}
        client.sdk.predictions.create(task=made["task_ids"][0], result=[region], model_version="v1", score=0.5)


def pull_with_sdk(client: Client, number: int) -> int:
    return sum(
        np.count_nonzero(brush.decode_rle(region["value"]["rle"]).reshape(HEIGHT, WIDTH, 4)[..., 3] >= 128)
        for task in client.sdk.tasks.list(project=number, fields="all")
        for annotation in task.annotations
        for region in annotation["result"]
    )


def main(count: int, folder: Path) -> None:
    tasks = make_tasks(folder, count)
    with private_server(folder / "home") as studio, ctds.Project.create(folder / "project", Config()) as project:
        server, client, annotator = (
            studio.server.find_process(),
            Client(studio.url, studio.account.token),
            connect(project),
        )

        @contextmanager
        def timed(title: str):
            def clocks() -> np.ndarray:
                return np.array([time.perf_counter(), time.process_time(), sum(server.cpu_times()[:2])])

            start = clocks()
            yield
            print(f"| {title} | " + " | ".join(f"{seconds:.1f}" for seconds in clocks() - start) + " |", flush=True)

        print(f"| {count} frames | Wall, s | Client CPU, s | Server CPU, s |\n|---|---|---|---|")
        with timed("Push, one by one through the SDK"):
            push_one_by_one(client, tasks)
        with timed("Push, ctds"):
            annotator.push(tasks)
        for task in studio.tasks(project):
            studio.submit(task, *task["predictions"][0]["result"])
        number = studio.projects(project)[0]["id"]
        with timed("Pull, the SDK's list and decoder"):
            theirs = pull_with_sdk(client, number)
        with timed("Pull, ctds"):
            changes = annotator.pull(tasks, None)
            ours = sum(np.count_nonzero(answer.mask) for (answer,) in changes.answers)
        with timed("Pull again with nothing new, ctds"):
            assert not list(annotator.pull(tasks, changes.cursor()).answers)
        assert ours == theirs > 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 300, Path(scratch))
