"""The app in real Chromium."""

import io
import re
import shutil
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect

import celljury
from celljury.annotations import read_labels, read_outlines, read_regions, write_rois
from celljury.core.box import Box
from celljury.simulate.experiment import Experiment
from celljury.study.corrections import read_log
from celljury.workflow.demo import simulate_study
from celljury.workflow.interactive.blind import code_of
from tests.app.driving import (
    click,
    drag,
    expect_cells,
    expect_saved,
    on_screen,
    painted,
    serving,
    sign_in,
    square,
)
from tests.workflow.interactive.scenes import DISCS, SHAPE, disc, discs_study, iou

DRAFT = "drafts/cFOS/rater-a/secret-name.geojson"


def annotating(page, address, folder, rater="rater-a"):
    page.goto(f"{address}?study={folder.name}#annotate")
    sign_in(page, rater)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def step(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def test_all_six_steps(tabs, page, address, root, tmp_path, model_folder):
    source, folder = tmp_path / "simulated", root / "My study"
    simulate_study(source, Experiment(3, 1, annotated_per_group=2, side_px=256, fold_change=3, seed=1))
    sheet = pd.read_csv(source / "samples.csv")

    page.goto(address)
    page.get_by_label("Name of the study").fill(folder.name)
    press(page, "Create")
    expect(page.get_by_text("The folder holds no images.")).to_be_visible()
    page.locator("input[type=file][multiple]").set_input_files(sorted((source / "images").iterdir()))
    expect(page.get_by_role("heading", name="10 images")).to_be_visible()
    for line, row in enumerate(sheet.itertuples(), 1):
        page.get_by_label(f"animal, line {line}", exact=True).fill(row.animal)
        page.get_by_label(f"condition, line {line}", exact=True).fill(row.condition)
    page.keyboard.press("Tab")
    expect_saved(page)
    page.get_by_label("New marker").fill("cFOS")
    page.keyboard.press("Enter")
    expect(page.get_by_text("neither outlines nor a model")).to_be_visible()
    page.get_by_label("Control group").select_option("home cage")
    expect(page.get_by_label("study.toml", exact=True)).to_have_value(re.compile('\ncontrol = "home cage"'))
    pd.testing.assert_frame_equal(pd.read_csv(folder / "samples.csv")[sheet.columns], sheet)
    outlined = sorted(path.stem for path in (source / "annotations/cFOS/simulated-wide").iterdir())
    for line, name in enumerate(sheet["image"], 1):
        page.get_by_label(f"Outline line {line}", exact=True).set_checked(name == outlined[0])
    page.get_by_text("All settings").click()
    text = page.get_by_label("study.toml", exact=True)
    text.fill(f"{text.input_value()}\nmodel = '{model_folder}'\n")
    press(page, "Save study.toml")
    expect(page.get_by_text("No problems")).to_be_visible()

    step(page, "Annotate")
    sign_in(page, "rater-a")
    expect(page.locator(".queue button")).to_have_count(1)
    drag(page, square(100, 100, 14))
    expect_cells(page, 1)
    page.keyboard.press("Enter")
    expect(page.get_by_text("All your images are done.")).to_be_visible()
    assert (
        read_labels(folder / f"annotations/cFOS/rater-a/{outlined[0]}.geojson", (256, 256)).sum() == 14 * 14
    )
    shutil.copytree(source / "annotations", folder / "annotations", dirs_exist_ok=True)

    step(page, "Agreement")
    expect(page.get_by_role("row")).to_have_count(1 + 5)
    page.get_by_role("button", name=f"Image {code_of(outlined[0])[:5].upper()}").click()
    painted(page)
    page.get_by_title("Outlined by rater-a", exact=True).click()
    expect(page.locator("canvas")).to_have_attribute("data-x", "107")

    step(page, "Train and run")
    press(page, "Run")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    here = page.url
    page.close()
    page = tabs.new_page()
    page.goto(here)
    expect(page.locator(".tag.finished")).to_be_visible()
    expect(page.get_by_text("The model is validated.")).to_be_visible()
    before = pd.read_csv(folder / "results/images.csv").set_index("image")["count"]
    cells = pd.read_csv(folder / "results/cells.csv")

    step(page, "Review")
    sign_in(page, "reviewer-a")
    shown = page.locator(".queue [aria-current=true]").inner_text()
    name = next(name for name in before.index if code_of(name)[:5].upper() in shown)
    own = cells[cells["image"] == name]
    page.keyboard.press("u")
    page.keyboard.press("d")
    for removed, cell in enumerate(own.head(3).itertuples(), 1):
        click(page, cell.x_px, cell.y_px)
        expect_cells(page, before[name] - removed)
    page.keyboard.press("z")
    expect_cells(page, before[name] - 2)
    page.keyboard.press("c")
    free = max(range(10, 240), key=lambda x: np.hypot(own["x_px"] - x, own["y_px"] - x).min())
    drag(page, square(free - 5, free - 5, 10))
    expect_cells(page, before[name] - 1)
    page.keyboard.press("Enter")
    expect(page.locator(".queue [aria-current=true]")).not_to_contain_text(code_of(name)[:5].upper())
    press(page, "Exclude")
    expect(page.get_by_role("alert")).to_contain_text("It has no reason.")
    page.get_by_label("Reason to exclude").fill("<i>folded</i>")
    page.keyboard.press("Enter")
    expect(page.get_by_text("2 of 10 images reviewed")).to_be_visible()
    assert [entry.action for entry in read_log(folder)] == [
        *["correct"] * 3,
        "undo",
        "correct",
        "accept",
        "exclude",
    ]

    step(page, "Results")
    expect(page.get_by_text("The study has changed since this report.")).to_be_visible()
    assert celljury.run_study(folder).sound
    page.reload()
    report = page.frame_locator("iframe")
    expect(report.get_by_role("heading", name="With and without the review")).to_be_visible()
    expect(report.get_by_text("excluded: <i>folded</i> (review)").first).to_be_visible()
    expect(page.get_by_text("The study has changed")).to_have_count(0)
    with page.expect_download() as download:
        page.locator("aside").get_by_role("link", name="images.csv", exact=True).first.click()
    after = pd.read_csv(download.value.path()).set_index("image")["count"]
    assert (after - before)[lambda change: change != 0].to_dict() == {name: -1}


def test_the_demo_is_offered_where_there_is_no_study(page, address, root):
    page.goto(address)
    press(page, "Open the demo")
    expect(page.get_by_text("No problems")).to_be_visible()
    expect(page.locator(".sheet img").first).to_have_js_property("naturalWidth", 160)
    assert (root / "demo-study" / "simulated-truth.csv").is_file()


def test_the_tools(page, address, folder):
    def saved_labels(count):
        expect_cells(page, count)
        expect_saved(page)
        labels = read_labels(folder / DRAFT, SHAPE)
        assert labels.max() == count
        return labels

    annotating(page, address, discs_study(folder))
    click(page, *DISCS[0])
    click(page, *DISCS[0])
    click(page, *DISCS[1])
    assert iou(saved_labels(2) == 1, disc(*DISCS[0])) > 0.85
    click(page, 100, 160)
    expect(page.get_by_role("alert")).to_contain_text("No cell stands out here.")

    drag(page, square(190, 120, 36))
    page.keyboard.press("s")
    drag(page, [(207.5, 110), (207.5, 170)])
    labels = saved_labels(4)
    assert labels[140, 200] != labels[140, 215]
    assert (labels[120:156, 190:226] > 0).all()

    page.keyboard.press("d")
    click(page, *DISCS[1])
    assert not saved_labels(3)[60, 150]
    drag(page, [(180, 100), (250, 180)])
    saved_labels(1)
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    assert ((saved_labels(4) > 0) == (labels > 0)).all()
    page.keyboard.press("y")
    saved_labels(3)

    page.keyboard.press("r")
    page.get_by_label("Name of the next region").fill("<b>CA1</b>")
    drag(page, square(20, 20, 100))
    expect(page.get_by_role("button", name="Remove <b>CA1</b>")).to_be_visible()
    page.keyboard.press("p")
    drag(page, [(10, 10), (290, 190)])
    expect(page.get_by_text("Outlined part 1")).to_be_visible()
    expect_saved(page)
    [region] = read_regions(folder / "regions/secret-name.geojson", SHAPE)
    assert (region.name, region.pixels.area_px) == ("<b>CA1</b>", 100 * 100)
    assert read_outlines(folder / DRAFT, SHAPE).marked.box == Box(10, 10, 190, 290)
    assert not (folder / "annotations").exists()


@pytest.mark.parametrize("screen_scale", [1, 1.5])
def test_an_outline_lands_on_the_pixels_that_it_is_drawn_around(browser, address, folder, screen_scale):
    """The square is found in a screenshot, so this does not rely on the viewer's own idea of where it is."""
    pixels = np.zeros((1300, 1700), np.uint8)
    pixels[1000:1040, 1004:1044] = 255  # across a seam of tiles both ways
    tifffile.imwrite(discs_study(folder) / "images/secret-name.tif", pixels)
    with browser.new_context(
        viewport={"width": 1300, "height": 800}, device_scale_factor=screen_scale
    ) as context:
        page = context.new_page()
        annotating(page, address, folder)
        for wheel, tolerance_px in ((0, 2), (-900, 0), (-600, 0)):
            page.mouse.move(*on_screen(page, [(1024, 1020)])[0])
            page.mouse.wheel(0, wheel)
            drag(page, [(1024, 1020), (1021.3, 1009.4)], button="right")
            painted(page)
            stage = page.locator("canvas").bounding_box()
            stage["height"] -= 50  # without the scale bar and the hint
            rows, columns = np.nonzero(
                np.array(Image.open(io.BytesIO(page.screenshot(clip=stage))).convert("L")) > 128
            )
            left, right = np.array([columns.min(), columns.max() + 1]) / screen_scale + stage["x"]
            top, bottom = np.array([rows.min(), rows.max() + 1]) / screen_scale + stage["y"]
            page.mouse.move(left, top)
            page.mouse.down()
            for corner in ((right, top), (right, bottom), (left, bottom)):
                page.mouse.move(*corner)
            page.mouse.up()
            expect_cells(page, 1)
            expect_saved(page)
            [cell] = read_outlines(folder / DRAFT, pixels.shape).cells
            assert cell.pixels.box == pytest.approx((1000, 1004, 1040, 1044), abs=tolerance_px)
            page.keyboard.press("z")
            expect_cells(page, 0)


def test_no_stroke_is_lost_to_a_reload_or_a_killed_server(page, tmp_path):
    folder = discs_study(tmp_path / "study")
    with serving(tmp_path) as server:
        annotating(page, server.address, folder)
        click(page, *DISCS[0])
        expect_cells(page, 1)
        page.reload()
        expect_cells(page, 1)
        click(page, *DISCS[1])
        expect_cells(page, 2)
        expect_saved(page)
        server.process.kill()
        server.process.wait()
        assert read_labels(folder / DRAFT, SHAPE).max() == 2
        page.keyboard.press("d")
        click(page, *DISCS[0])
        expect(page.get_by_role("status")).to_have_text("Not saved")
        expect(page.get_by_role("alert")).to_contain_text("The app has stopped")
    with serving(tmp_path, urlsplit(server.address).port) as server:
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{server.address}?study=study#annotate")
        expect_cells(page, 1)
        assert iou(read_labels(folder / DRAFT, SHAPE) > 0, disc(*DISCS[1])) > 0.85


def test_raters_work_at_once_and_blind(tabs, address, folder):
    discs_study(folder)
    (folder / "annotations/cFOS/secret-rater").mkdir(parents=True)
    write_rois(
        folder / "annotations/cFOS/secret-rater/secret-name_RoiSet.zip", disc(*DISCS[2]).astype(np.uint8)
    )
    answers, pages = [], {rater: tabs.new_page() for rater in ("rater-a", "rater-b")}
    tabs.on("response", lambda response: answers.append(response))
    for rater, page in pages.items():
        annotating(page, address, folder, rater)
        expect_cells(page, 0)
    for page, centre in zip(pages.values(), DISCS, strict=False):
        click(page, *centre)
        page.keyboard.press("Enter")
    for (rater, page), centre in zip(pages.items(), DISCS, strict=False):
        expect(page.get_by_text("All your images are done.")).to_be_visible()
        assert (
            iou(
                read_labels(folder / f"annotations/cFOS/{rater}/secret-name.geojson", SHAPE) > 0,
                disc(*centre),
            )
            > 0.85
        )
    sent = [answer.url.encode() + answer.body() for answer in answers if "/api/" in answer.url]
    assert len(sent) > 10
    assert not any(b"secret" in content for content in sent)


def test_a_slide_is_shown_in_tiles_and_outlined_in_parts(page, address, folder):
    side = 9000
    tile = np.zeros((512, 512), np.uint8)
    tile[disc(256, 256, tile.shape)] = 200
    tiles = (tile for _ in range(18 * 18))
    path = discs_study(folder) / "images/secret-name.tif"
    tifffile.imwrite(path, tiles, shape=(side, side), dtype="uint8", tile=tile.shape, compression="zstd")
    annotating(page, address, folder)
    x = y = 16 * 512 + 256
    page.mouse.move(*on_screen(page, [(x, y)])[0])
    page.mouse.wheel(0, -1500)
    click(page, x, y)
    expect_cells(page, 1)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("With the Part tool")
    page.keyboard.press("p")
    drag(page, [(x - 40, y - 40), (x + 40, y + 40)])
    page.keyboard.press("Enter")
    expect(page.get_by_text("All your images are done.")).to_be_visible()
    outlines = read_outlines(folder / "annotations/cFOS/rater-a/secret-name.geojson", (side, side))
    assert outlines.cells[0].pixels.box == pytest.approx(Box(y, x, y, x).grown(8), abs=1)


def test_findings_stand_beside_their_row_and_users_text_stays_text(page, address, folder):
    markup = "<img src=x onerror=alert(1)>"
    discs_study(folder, ["a", "b"])
    (folder / "samples.csv").write_text(f"image,animal,condition\na,m1,{markup}\nb,m2,x\n{markup},m3,x\n")
    (folder / "study.toml").write_text(f"title = '{markup}'\n[markers.cFOS]\n")
    page.goto(f"{address}?study={folder.name}#setup")
    expect(page.locator("tr.faulty + tr")).to_contain_text(f"There is no image '{markup}' (row 4).")
    expect(page.locator("#study")).to_have_text(markup)
    expect(page.locator("img[src=x]")).to_have_count(0)
    press(page, "Delete row")
    expect(page.locator("tr.faulty")).to_have_count(0)
    expect_saved(page)
    assert list(pd.read_csv(folder / "samples.csv")["condition"]) == [markup, "x"]
    page.get_by_label("Pixel size in µm").fill("-1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The setting pixel_size_um is wrong")


def test_training_is_cancelled_and_resumed(page, address, folder):
    simulate_study(folder, Experiment(2, 1, annotated_per_group=1, side_px=160))
    with (folder / "study.toml").open("a") as settings:
        settings.write("start = 'scratch'\nsteps = 5000\n")
    page.goto(f"{address}?study={folder.name}#run")
    press(page, "Run")
    try:
        expect(page.locator(".stages")).to_contain_text(re.compile(r"Training.*left"))
    finally:
        press(page, "Cancel")
    expect(page.locator(".tag.cancelled")).to_be_visible()
    assert not (folder / "results/report.html").exists()
    (folder / "study.toml").write_text((folder / "study.toml").read_text().replace("5000", "16"))
    press(page, "Resume")
    expect(page.locator(".tag.finished")).to_be_visible()
    expect(page.locator(".chart polyline")).to_have_count(2)
    expect(page.locator(".chart .band")).to_be_visible()
    expect(page.get_by_text("The statistics are withheld.")).to_be_visible()
