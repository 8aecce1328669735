"""In Chromium, against `coldlap dashboard` alone."""

from playwright.sync_api import expect

from coldlap.core.lease import Claim
from coldlap.store import leases
from tests.web.story import tell

TAG = "<b>net</b><img/src=x/onerror=alert(1)></script>"
PATIENT = {"timeout": 90_000}


def drawn(page):
    page.wait_for_function(
        "() => [...document.querySelectorAll('.chart')].every(c => c.querySelector('.main-svg'))"
    )


def test_a_name_like_a_tag_stays_text_and_fits_a_phone_on_every_page(home, served, page):
    page.on("dialog", lambda dialog: (page.errors.append(dialog.message), dialog.dismiss()))
    page.set_viewport_size({"width": 360, "height": 700})

    for address in tell(home, TAG).pages:
        page.goto(served + address)
        drawn(page)

        assert TAG in page.locator("main").inner_text(), address
        assert page.locator("main img, main b:text-is('net'), .chart tspan[style]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address
        if address == "/results":
            expect(page.locator("td.hash").first).to_be_visible()
        if address.startswith(("/series/", "/changes/", "/farm")):
            assert TAG[:18] in " ".join(page.locator(".legendtext").all_text_contents()), address
        assert (page.errors, page.outside) == ([], []), address


def test_it_works_by_keyboard_and_mouse_in_both_themes_and_keeps_up(home, served, page):
    story = tell(home)

    def tab_to(label):
        for _ in range(40):
            page.keyboard.press("Tab")
            if label in page.evaluate("document.activeElement.textContent"):
                return
        raise AssertionError(f"Tab never reached {label}")

    def paper():
        return page.locator(".main-svg").first.evaluate("svg => svg.style.background")

    page.goto(served)
    for label in ("Skip to", "mv3 threads=4"):
        tab_to(label)
        page.keyboard.press("Enter")
    page.wait_for_url(f"**/changes/{story.change.id}")
    tab_to("Acknowledge")
    page.keyboard.press("Enter")
    page.get_by_text("acknowledged", exact=True).wait_for()

    page.goto(f"{served}/series/{story.series}")
    page.get_by_label("Since").select_option("A week")
    page.get_by_role("button", name="Show").click()
    page.wait_for_url(f"**/series/{story.series}?metric=latency_ms&since=7d")
    drawn(page)
    assert paper() == "rgb(255, 255, 255)"
    page.emulate_media(color_scheme="dark")
    page.wait_for_function("() => document.querySelector('.main-svg').style.background.match(24)")
    page.locator("#theme").click()
    page.reload()
    drawn(page)
    assert paper() == "rgb(255, 255, 255)"

    page.locator(".xy2 .point").hover(force=True)
    page.locator(".hovertext").wait_for()
    page.locator(".xy2 .point").click(force=True)
    page.wait_for_url(f"**/results/{story.failed.id}")
    expect(page.locator("#log")).to_contain_text("No Prefect run made this", **PATIENT)

    page.goto(f"{served}/farm")
    expect(page.locator("#units")).to_contain_text("Held by mv3")
    page.locator("#units a").focus()
    with home.db.write() as connection:
        leases.grant(connection, "another", Claim(holder="Kim"), 3600, by_hand=True)
    expect(page.locator("#units")).to_contain_text("Held by Kim", **PATIENT)
    expect(page.locator("#units a")).to_be_focused()

    page.goto(f"{served}/profiles/profiled")
    page.locator("#operators .point").first.wait_for()
    kinds = page.get_by_role("region", name="Operators by kind").first
    for slowest in ("Convolution", "mv3"):
        kinds.get_by_role("button", name="Calls").click()
        expect(kinds.locator("td").first).to_have_text(slowest)

    page.goto(f"{served}/api")
    route = page.locator("details", has_text="GET /api/results/{result_id}")
    route.locator("summary").click()
    route.get_by_label("result_id").fill(story.first.id)
    route.get_by_role("button").click()
    page.wait_for_url(f"**/api/results/{story.first.id}")
    assert ([each for each in page.errors if "404" not in each], page.outside) == ([], [])
