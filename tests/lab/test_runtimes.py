"""Which runtime and runner a job gets, and what stops it in the plan."""

import pytest

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.core.result import Result
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.system.clock import now


def chosen(*models, pool="adb", **options):
    jobs = api.plan(api.request(models, pools=pool, **options)).jobs
    return [(job.runtime, job.runner) for job in jobs]


def fill(lab, *names):
    (lab / "runtimes/android").mkdir(exist_ok=True)
    for name in names:
        (lab / "runtimes/android" / name).write_text(name)


@pytest.mark.parametrize(
    ("files", "of_mv3", "of_llama"),
    [
        ([], ("installed", "native"), ("installed", "native")),
        ([".gitkeep"], ("installed", "native"), ("installed", "native")),
        (["llama_main"], ("installed", "native"), ("android", "llama_main")),
        (["executor_runner"], ("android", "executor_runner"), ("installed", "native")),
        (["coldlap_runner"], ("android", "native"), ("android", "native")),
        (["executor-runner"], ("android", "executor_runner"), ("android", "llama_main")),
    ],
)
def test_a_phone_takes_the_labs_own_build_or_else_the_installed_release(
    lab, files, of_mv3, of_llama
):
    fill(lab, *files)
    assert chosen("mv3", "llama-spinquant") == [of_mv3, of_llama]


def test_a_runtime_that_someone_chose_is_never_replaced(lab):
    assert chosen("mv3", runtime="android") == [("android", "executor_runner")]
    (lab / "devices/mine.yaml").write_text("kind: adb\nruntime: android")
    assert chosen("mv3", pool="mine") == [("android", "executor_runner")]
    (lab / "runtimes/android.yaml").write_text("folder: unmounted/android")
    with pytest.raises(InputError, match=r"has no files.*name the runtime installed"):
        api.run(api.request("mv3", pools="adb"))


def test_the_host_runs_a_release_natively_and_its_own_environment_in_python(lab):
    assert chosen("mv3", pool="host") == [("installed", "python")]
    assert chosen("mv3", pool="host", runtime="1.6.0") == [("1.6.0", "native")]


@pytest.mark.parametrize(
    ("pool", "runtime", "expected"),
    [
        ("host", "1.6", "Write a release in full"),
        ("apple_iphone_15_desk", "1.6.0", "needs a build of xctest"),
        ("apple_iphone_15_desk", "installed", "needs a build of xctest"),
    ],
)
def test_a_runtime_that_the_pool_cannot_run_is_refused(lab, pool, runtime, expected):
    with pytest.raises(InputError, match=expected):
        chosen("mv3", pool=pool, runtime=runtime)


def test_a_runtimes_file_can_name_its_runner(lab):
    file = lab / "runtimes/mine.yaml"
    file.write_text("archive: mine.zip\nrunner: native")
    assert chosen("mv3", runtime="mine") == [("mine", "native")]
    file.write_text("archive: mine.zip\nrunner: nativ")
    with pytest.raises(InputError, match="Did you mean 'native'"):
        chosen("mv3", runtime="mine")


def test_our_runner_has_series_of_its_own_and_stock_runners_keep_theirs(lab):
    fill(lab, "executor_runner")
    (job,) = api.plan(api.request("mv3", pools="adb")).jobs
    result = Result.of(job, "measured", now())
    assert result.series == result.but(runner=None).series != result.but(runner="native").series


def test_device_farm_needs_no_build_either(lab):
    assert chosen("mv3", pool="google_pixel_8_public") == [("installed", "native")]


@pytest.mark.parametrize(
    ("model", "config", "pool", "expected"),
    [
        ("mv3", "vulkan_fp16", "adb", "lacks the back end VulkanBackend"),
        ("mv3", "vulkan_fp16", "host", "lacks the back end VulkanBackend"),
    ],
)
def test_what_the_runtime_lacks_is_skipped_by_name(lab, model, config, pool, expected):
    (job,) = api.plan(api.request(model, configs=config, pools=pool)).jobs
    assert expected in job.skip


def test_a_build_of_ones_own_is_searched_for_what_a_config_needs(lab, home):
    def skip(content):
        fill(lab)
        (lab / "runtimes/android/executor_runner").write_bytes(b"\x7fELF" + content)
        request = api.request("mv3", configs="vulkan_fp16", pools="adb")
        return plan(Lab(lab), home, request).jobs[0].skip

    assert "android lacks the back end VulkanBackend" in skip(b"XnnpackBackend\0")
    assert skip(b"XnnpackBackend\0VulkanBackend\0") is None


def test_a_dry_run_refuses_an_interpreter_that_does_not_exist(lab):
    (lab / "runtimes/gone.yaml").write_text("python: gone/bin/python")
    with pytest.raises(InputError, match="gone/bin/python does not run as Python"):
        api.preview(api.request("mv3", runtime="gone"))
