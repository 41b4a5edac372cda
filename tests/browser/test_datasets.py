from playwright.sync_api import expect


def test_a_thumbnail_opens_a_simulated_storm_on_the_chosen_scale(open_page, settle):
    page = open_page("data")
    settle(page)
    page.get_by_role("tab", name="Benchmark sets").click()
    expect(page.get_by_role("tabpanel").get_by_test_id("stImage").first).to_be_visible()
    expect(page.get_by_text("Simulated", exact=True).first).to_be_visible()

    page.get_by_role("radiogroup").get_by_text("CIKM 2017").click()
    expect(page.get_by_text("Shenzhen radar")).to_be_visible()
    settle(page)
    page.get_by_role("button", name="simulated-test-1").click()
    expect(page.get_by_text("CIKM scale: dBZ = 95p/255 - 10")).to_be_visible()
    settle(page)
    page.get_by_role("combobox", name="dBZ scale").click()
    page.get_by_role("option", name="DiffCast").click()

    expect(page.get_by_text("CIKM scale: dBZ = 90p/255")).to_be_visible()
    assert "event=simulated-test-1" in page.url
