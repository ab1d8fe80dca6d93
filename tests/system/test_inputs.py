"""The sample lot, in the forms that people bring pictures and video in."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import ExifTags, Image
from rig import CARS, EXAMPLES, PATIENCE

SCENE = ["--scene-file", EXAMPLES / "lot.toml"]
STILL = ["-loop", 1, "-i", EXAMPLES / "lot.jpg"]
CLIP = ["-i", EXAMPLES / "lot.webm"]
H264 = "-c:v libx264 -preset ultrafast -pix_fmt yuv420p"
LOT = Image.open(EXAMPLES / "lot.jpg")
GREY = np.array(LOT.convert("L"), np.uint16)
ROWS = {76: (0, 1, 2, 4, 5, 7, 9), 290: (0, 2, 3, 4, 6, 8, 9)}
PARKED = np.array([(59 + 58 * bay, y) for y, bays in ROWS.items() for bay in bays]) / LOT.size


@pytest.fixture(autouse=True)
def in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def count(codi):
    def run(*arguments, fails_with=None):
        command = [codi, "count", "--json", *map(str, arguments)]
        outcome = subprocess.run(command, check=False, capture_output=True, text=True, timeout=PATIENCE)
        assert outcome.returncode == bool(fails_with) and (fails_with or "") in outcome.stderr, outcome.stderr
        return [json.loads(line) for line in outcome.stdout.splitlines()]

    return run


def ffmpeg(source, options, name):
    subprocess.run(["ffmpeg", "-v", "error", *map(str, source), *options.split(), name], check=True)
    return name


def assert_finds(result, cars=PARKED):
    points = np.array(
        [(point["x"] / result["width"], point["y"] / result["height"]) for point in result["points"]]
    )
    assert len(points) == len(cars), result["source"]
    assert np.abs(points[:, None] - cars).max(2).min(0).max() < 0.04, result["source"]


def test_pictures_of_every_kind(count):
    turned, exif = LOT.rotate(90, expand=True), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    pictures = {
        "grey.jpg": LOT.convert("L"),
        "palette.png": LOT.convert("P"),
        "16 bits.png": Image.fromarray(GREY * 257),
        "10 bits in 16.tiff": Image.fromarray(GREY * 4),
        "cmyk.jpg": LOT.convert("CMYK"),
        "cmyk.tiff": LOT.convert("CMYK"),
        "駐車場 стоянка #1 50%.PNG": LOT.convert("RGBA"),
    }
    for name, picture in pictures.items():
        picture.save(name)
    for name in (rotated := ["exif.jpg", "exif.png", "exif.tiff", "exif.webp"]):
        turned.save(name, exif=exif)
    results = count(*SCENE, *pictures, *rotated)
    assert [result["source"] for result in results] == [*pictures, *rotated]
    for result in results:
        assert_finds(result)


def test_deep_and_printed_pictures_keep_their_levels(codi):
    levels = GREY * 16
    levels[0, 0] = 65535
    Image.fromarray(levels).save("12 bits.png")
    LOT.convert("CMYK").save("cmyk.jpg", quality=95)
    for name, expected in [("12 bits.png", GREY[..., None]), ("cmyk.jpg", np.array(LOT))]:
        subprocess.run([codi, "snapshot", name, "seen.png"], check=True)
        assert np.abs(np.array(Image.open("seen.png"), int) - expected).mean() < 2


def test_a_jpeg_with_an_end_marker_in_its_tables_is_still_cut_short(count, tmp_path):
    LOT.save("a.jpg", qtables=[[255, 217] * 32] * 2)
    whole = (tmp_path / "a.jpg").read_bytes()
    assert b"\xff\xd9" in whole[:200]
    (tmp_path / "a.jpg").write_bytes(whole[: len(whole) // 2])
    assert not count("a.jpg", fails_with="cut short")


def test_what_is_transparent_is_not_counted(count):
    pixels = np.array(LOT.convert("RGBA"))
    pixels[200:, :, 3] = 0
    Image.fromarray(pixels).save("half.png")
    assert_finds(count(*SCENE, "half.png")[0], PARKED[:7])


@pytest.mark.parametrize("name", ["lot.gif", "gif.mp4", "IMG_1.HEIC"])
def test_other_picture_formats_are_refused_by_name(count, name):
    LOT.save(name, "GIF" if "gif" in name else "PPM")
    assert not count(name, fails_with="not a JPEG, PNG")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("10 bits.mp4", f"{H264} -pix_fmt yuv420p10le"),
        ("anamorphic.mp4", f"{H264} -vf scale=320:360,setsar=2"),
        ("8K.mp4", f"{H264} -vf scale=7680:4320:flags=bilinear"),
        ("駐車場 #1 50%.mkv", H264),
    ],
)
def test_video_of_every_kind(count, name, options):
    (result,) = count(*SCENE, ffmpeg(STILL, f"-frames:v 1 {options}", name))
    assert_finds(result)


def test_portrait_video_and_its_rotation_tag(count):
    ffmpeg(STILL, f"-frames:v 1 {H264} -vf transpose=cclock", "portrait.mp4")
    (result,) = count("portrait.mp4", "--exemplars", "34,503,84,40;34,271,84,40;248,97,84,40")
    assert_finds(result, np.stack([PARKED[:, 1], 1 - PARKED[:, 0]], 1))

    # The matrix of the track's header, since ffmpeg's option for it differs between releases.
    upright, clockwise = (
        np.array([*matrix[:2], 0, *matrix[2:], 0, 0, 0, 1 << 14], ">i4") << 16
        for matrix in ([1, 0, 0, 1], [0, 1, -1, 0])
    )
    with open("portrait.mp4", "r+b") as file:
        file.seek(file.read().rindex(upright.astype(">i4").tobytes()))
        file.write(clockwise.astype(">i4").tobytes())
    assert_finds(count(*SCENE, "portrait.mp4", "--output", "copy.webm")[0])


def test_interlaced_video_counts_a_moving_car_once(count):
    ffmpeg(CLIP, "-vf tinterlace=interleave_top,setfield=tff -flags +ildct+ilme -q:v 2 -r 5", "fields.ts")
    results = count(
        "fields.ts", "--exemplars", (EXAMPLES / "lot.boxes").read_text(), "--inference-interval", 17
    )
    assert [result["count"] for result in results] == [CARS, CARS + 1]


def test_a_variable_rate_follows_the_timestamps(count):
    ffmpeg(STILL, f"-frames:v 6 {H264} -vf setpts=N*N*5 -vsync vfr", "variable.mkv")
    results = count(*SCENE, "variable.mkv", "--inference-period", 10**9)
    assert [(result["frame"], result["pts"] / 1e9) for result in results] == [
        (0, 0),
        (3, 1.8),
        (4, 3.2),
        (5, 5),
    ]


def test_sound_that_outlasts_the_picture_is_no_fault(count):
    ffmpeg([*CLIP, "-f", "lavfi", "-i", "sine=duration=9"], H264, "sound.mp4")
    assert_finds(*count(*SCENE, "sound.mp4", "--inference-interval", 100))


def test_the_smallest_and_too_large_frames(count):
    ffmpeg(STILL, f"-frames:v 2 {H264} -vf scale=16:16", "tiny.mp4")
    results = count("tiny.mp4", "--exemplars", "2,2,4,4", "--output", "copy.mp4")
    assert [(result["width"], result["count"]) for result in results] == [(16, len(results[0]["points"]))] * 2
    assert not count(ffmpeg(STILL, f"-frames:v 1 {H264} -vf scale=8194:16", "wide.mp4"), fails_with="8192")


@pytest.mark.parametrize(
    ("name", "options", "results"),
    [("a.mkv", "", 1), ("a.avi", "", 1), ("a.mp4", "-movflags faststart", 1), ("index last.mp4", "", 0)],
)
def test_a_truncated_file_is_counted_as_far_as_it_goes_and_named(count, tmp_path, name, options, results):
    flags = [*SCENE, "--inference-interval", 100]
    whole = (tmp_path / ffmpeg(CLIP, f"{H264} -g 5 {options}", name)).read_bytes()
    assert len(count(name, *flags)) == 1
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    assert len(count(name, *flags, "--output", "copy.webm", fails_with="cut short")) == results
    assert (tmp_path / "copy.webm").exists() == bool(results)


def test_unfinished_recordings_do_not_hold_up_a_batch(count, tmp_path):
    whole = (tmp_path / ffmpeg(CLIP, H264, "a.mp4")).read_bytes()
    start = whole.index(b"mdat")
    (tmp_path / "a.mp4").write_bytes(whole[: start - 4] + bytes(4) + whole[start : len(whole) // 2])
    assert len(count(*SCENE, *["a.mp4"] * 10, EXAMPLES / "lot.jpg", fails_with="not finished")) == 1


def test_a_streamed_file_and_a_trailer_are_not_taken_for_truncation(count):
    ffmpeg(STILL, f"-frames:v 1 {H264} -live 1", "streamed.mkv")
    with open(shutil.copy(ffmpeg(STILL, f"-frames:v 1 {H264}", "a.mp4"), "trailer.mp4"), "ab") as file:
        file.write(b"a dashcam's positions, in its own format")
    assert len(count(*SCENE, "streamed.mkv", "trailer.mp4")) == 2
