import numpy as np
import pytest
from bags import read_bag_rows, record_run
from helpers import make_regions_at, make_room
from hypothesis import given
from hypothesis.extra.numpy import arrays

from plumeswarm.maps.voxel_grid import VoxelGrid
from plumeswarm.messages.topics import deserialise_message
from plumeswarm.utils.yaml_loader import read_yaml
from plumeswarm.visualization.marker_primitives import ADD
from plumeswarm.visualization.rviz_config import VIEWPORT_PIXELS, write_rviz_config
from plumeswarm.visualization.scene_markers import find_obstacle_boxes


@given(arrays(bool, (3, 4, 5)))
def test_obstacle_boxes_cover_each_solid_voxel_once(solid):
    solid[:, 0, :2] = False  # no layer is a slab
    counts = np.zeros(solid.shape, int)
    for box in find_obstacle_boxes(VoxelGrid(solid.astype(np.uint8), (1, 2, 3), 0.5, 0.25)):
        indices = np.round((box.T - (1, 2, 3)) / (0.5, 0.5, 0.25)).astype(int).T
        counts[tuple(slice(*axis) for axis in indices[::-1])] += 1
    assert (counts == solid).all()


def test_recorded_markers_show_labels_status_obstacles_and_streamlines(tmp_path):
    table = {"x": [2, 3], "y": [1, 2], "z": [0, 0.8]}
    scenario = make_room(
        arena={"size": [5, 3], "rectangles": [table]},
        robots={"count": 2, "start": [{"x": [4, 4.5], "y": [0.5, 2.5]}]},
        sources=make_regions_at((0.5, 0.5)),
        task__time_limit=3,
    )
    record_run(tmp_path, scenario)
    arrays = {
        topic: deserialise_message(data, message_type).markers
        for topic, message_type, _, data in read_bag_rows(tmp_path)
        if topic.startswith("/markers")
    }
    texts = [marker.text for marker in arrays["/markers"] if marker.ns in ("labels", "status")]
    assert texts == ["0", "1", "t=3s", "found:0/1"]
    assert all(marker.color.a > 0 for marker in arrays["/markers"] if marker.action == ADD)
    vertices = np.array([(p.x, p.y, p.z) for p in arrays["/markers/obstacles"][0].points])
    assert [*vertices.min(axis=0), *vertices.max(axis=0)] == pytest.approx([2, 1, 0, 3, 2, 0.8])
    points = np.array([(p.x, p.y) for p in arrays["/markers/streamlines"][0].points])
    assert len(points) > 500 and not (abs(points - (2.5, 1.5)) < 0.45).all(axis=1).any()


@pytest.mark.parametrize("extent", [(0, 0, 7, 7), (-40, 10, 60, 30), (3, -5, 4, 25)])
def test_rviz_view_fits_the_arena(extent):
    view = read_yaml(write_rviz_config(extent))["visualization manager"]["views"]["current"]
    offsets = np.reshape(extent, (2, 2)) - (view["x"], view["y"])
    assert 0.8 < (2 * abs(offsets) * view["scale"] / VIEWPORT_PIXELS).max() < 0.9
