"""Opens real reports in Firefox, wide and narrow, light and dark. CNNBENCH is the program."""

import base64
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from big_cluster import ODD_HOST, write_big_cluster
from selenium import webdriver

BIN = Path(sys.prefix) / "bin"
DATA = Path(__file__).parents[1] / "fixtures/tfrecords/clean"
ODD_NAME = '<img src=x onerror="document.title=1">&amp'

# Text in charts that leaves its figure or covers other text, and charts that show nothing.
FAULTS = """
const faults = [];
for (const fold of document.querySelectorAll('details')) fold.open = true;
const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
for (const figure of document.querySelectorAll('figure')) {
  const frame = figure.getBoundingClientRect(), title = figure.firstChild.textContent;
  const boxes = [...figure.querySelectorAll('text')].map(text => text.getBoundingClientRect());
  if (boxes.some(box => box.left < frame.left - 1 || box.right > frame.right + 1)) faults.push('cut: ' + title);
  if (boxes.some((a, i) => boxes.slice(0, i).some(b => overlap(a, b)))) faults.push('overlap: ' + title);
  const marks = [...figure.querySelectorAll(':not(li) > svg :is(rect, circle, polyline), img')];
  if (!marks.some(mark => mark.getBoundingClientRect().width > 3)) faults.push('empty: ' + title);
}
for (const row of document.querySelectorAll('tbody tr:has(td.bars)')) {
  const axis = row.closest('table').querySelector('.axis').getBoundingClientRect();
  for (const bar of row.querySelectorAll('.bars > svg > .grid:first-child'))
    if (Math.abs(bar.getBoundingClientRect().left - axis.left) > 2) faults.push('off its axis: ' + row.textContent);
}
if (document.documentElement.scrollWidth > document.documentElement.clientWidth) faults.push('scrolls sideways');
for (const table of document.querySelectorAll('.table'))
  if (table.scrollWidth > table.clientWidth) faults.push('clipped: ' + table.querySelector('th').textContent);
return faults;
"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")

    def cnnbench(*arguments, status=0):
        environment = os.environ | {"CNNBENCH_CACHE_DIR": str(folder / "cache"), "CUDA_VISIBLE_DEVICES": ""}
        assert subprocess.call([os.environ["CNNBENCH"], *arguments], cwd=folder, env=environment) == status

    small = ["--model=lenet", "--batch_size=8", "--num_warmup_batches=1", "--num_batches=4", "--repeats=2"]
    variant = f"--variant=LABEL='{ODD_NAME}' --kernels=library"
    evaluating = ["--eval_during_training_every_n_steps=2", "--num_eval_batches=1"]
    cnnbench("suite", "--out=sweep", *small, *evaluating, "--num_gpus=1,2", f"--data_dir=,{DATA}", variant)
    for kernels in ("library", "tuned"):
        cnnbench("suite", f"--out={kernels}", *small, f"--kernels={kernels}", "--profile")
    cnnbench("compare", "library", "tuned", "--out=comparison.html")
    write_big_cluster(folder / "cluster")
    cnnbench("report", "cluster", "--out=acceptance.html", status=3)
    shutil.copytree(DATA.parents[1] / "folders/bad_images", folder / "pictures")
    shutil.copytree(folder / "pictures/val/n90000001", folder / "pictures/train" / ODD_NAME)
    cnnbench("data", "verify", "pictures", "--out=data.html")
    for number in range(30):
        shutil.copytree(folder / f"pictures/train/n9000000{1 + number % 4}", folder / f"many/{ODD_NAME} {number}")
    learning = ["--data_dir=many", "--validation_split=0.3", "--eval_during_training_every_n_steps=2"]
    cnnbench(*small[:-1], *learning, "--result_file=learning.json")
    cnnbench("report", "learning.json", "--out=accuracy.html")
    return {"suite": folder / "sweep/report.html"} | {
        name: folder / f"{name}.html" for name in ("comparison", "acceptance", "data", "accuracy")
    }


@pytest.fixture(scope="module", params=["light", "dark"])
def browser(request):
    options = webdriver.FirefoxOptions()
    options.binary_location = str(BIN / "FirefoxApp/firefox")
    options.add_argument("--headless")
    options.set_preference("layout.css.prefers-color-scheme.content-override", int(request.param == "light"))
    environment = os.environ | {"LD_LIBRARY_PATH": str(BIN.with_name("lib"))}
    with webdriver.Firefox(options, webdriver.FirefoxService(str(BIN / "geckodriver"), env=environment)) as driver:
        driver.set_window_size(1400, 900)
        driver.scheme = request.param
        yield driver


def texts(browser, selector):
    return [element.text for element in browser.find_elements("css selector", selector)]


@pytest.mark.parametrize("width", [1300, 1040, 780, 360])
@pytest.mark.parametrize("page", ["suite", "comparison", "acceptance", "data", "accuracy"])
def test_every_chart_is_whole(browser, pages, page, width):
    # In a frame, as no window is as narrow as a phone.
    outer = pages[page].with_name(f"{width}.html")
    outer.write_text(f'<iframe src="{pages[page].name}" width="{width}" height="800"></iframe>')
    browser.get(outer.as_uri())
    browser.switch_to.frame(0)
    assert len(browser.find_elements("css selector", "figure")) > 6
    assert browser.execute_script(FAULTS) == []


def test_the_page_is_complete_and_names_stay_text(browser, pages):
    browser.get(pages["suite"].as_uri())
    assert texts(browser, "h2") == [
        "Verdict",
        "Throughput",
        "Speed-up",
        "Scaling",
        "Synthetic and real data",
        "Time by op",
        "Roofline",
        "Loss and accuracy",
        "System and commands",
    ]
    assert ODD_NAME in texts(browser, ".headline")[0]
    assert not any(pie.is_displayed() for pie in browser.find_elements("css selector", ".pie"))
    assert texts(browser, "script, img, link, iframe") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_page_about_data_shows_its_pictures(browser, pages):
    browser.get(pages["data"].as_uri())
    assert {"Problems", "Class sizes", "Picture sizes", "Identical pictures"} < set(texts(browser, "h2"))
    assert ODD_NAME in texts(browser, ".gallery span")
    widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 20
    assert min(widths) > 0


def test_a_run_that_evaluates_leads_with_its_accuracy(browser, pages):
    browser.get(pages["accuracy"].as_uri())
    first = ["Loss and accuracy", "Accuracy by class", "Confusions", "The most confident mistakes", "Verdict"]
    assert texts(browser, "h2")[:5] == first
    assert len(texts(browser, ".heat tr")) == 1 + 12
    assert all(ODD_NAME in name for name in texts(browser, ".heat tr + tr th"))
    widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 16
    assert min(widths) > 0


def test_a_thousand_devices_fit_on_a_few_screens(browser, pages):
    browser.get(pages["acceptance"].as_uri())
    faults = texts(browser, ".fault")
    assert len(faults) == 6
    for name in ("(rank 83)", "gpu017 (ranks 136-143)", "(rank 411)", "(rank 555)", "(rank 700)", "(rank 900)"):
        assert any(name in fault for fault in faults)
    assert any(ODD_HOST in warning for warning in texts(browser, ".warning"))
    assert texts(browser, ".headline.bad")[0].startswith("FAIL")
    assert len(browser.find_elements("css selector", ".plot .limit")) == 2
    assert "NodeName='gpu[010,017,051,069,087,112]'" in texts(browser, ".command")[0]
    assert browser.execute_script("return document.body.scrollHeight") < 5000
    assert browser.execute_script("return document.querySelectorAll('details tbody tr').length") == 1024


def test_it_follows_the_colour_scheme_and_prints(browser, pages):
    browser.get(pages["comparison"].as_uri())
    background = browser.find_element("css selector", "body").value_of_css_property("background-color")
    assert (background == "rgb(255, 255, 255)") == (browser.scheme == "light")
    assert base64.b64decode(browser.print_page()).startswith(b"%PDF")
