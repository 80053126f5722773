"""Packages the build in $TARN_BUILD, and runs real programs against Tarn by each route."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD, VERSION = os.environ["TARN_BUILD"], os.environ["TARN_VERSION"]
JOBS = str(os.cpu_count())


def run(*command, **variables):
    """Returns what the command printed. It gets nothing of this environment but PATH."""
    result = subprocess.run(
        [str(word) for word in command],
        env={"PATH": os.environ["PATH"], **{name: str(text) for name, text in variables.items()}},
        cwd=scratch,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if result.returncode:
        raise AssertionError(f"{command} exited with {result.returncode}:\n{result.stdout}")
    return result.stdout.strip()


def setUpModule():
    global scratch, user, source
    scratch = Path(tempfile.mkdtemp(prefix="tarn-install-"))
    unittest.addModuleCleanup(shutil.rmtree, scratch)
    user = shutil.copytree(CHECKOUT / "tests/install/user", scratch / "user")
    run(CHECKOUT / "scripts/package", BUILD, "packages")
    run("tar", "xf", f"packages/tarn-{VERSION}.tar.gz")
    source = scratch / f"tarn-{VERSION}"


class Route(unittest.TestCase):
    def assert_has_api(self, program):
        self.assertEqual(run(program), VERSION)

    def assert_has_malloc(self, *command):
        self.assertEqual(run(*command), "granted")
        self.assertEqual(run(*command, TARN_OPTIONS="limit=8M"), "refused")

    def configure_and_build(self, route, *options):
        out = Path(tempfile.mkdtemp(prefix="with space ", dir=scratch))
        run("cmake", "-GNinja", "-S", user, "-B", out, f"-DROUTE={route}", *options)
        run("cmake", "--build", out, "-j", JOBS)
        return out

    def build_project(self, route, *options):
        out = self.configure_and_build(route, *options)
        for suffix in ("", "_static"):
            self.assert_has_api(out / f"faces{suffix}")
            self.assert_has_malloc(out / f"indirect{suffix}")
        self.assertNotIn("libtarn", run("readelf", "-d", *out.glob("*_static")))
        return out


class InstalledTree:
    """What holds for the tree at `prefix`, which is not where it was meant to be."""

    def flags(self, *arguments):
        paths = ":".join(map(str, self.prefix.glob("**/pkgconfig")))
        return shlex.split(run("pkg-config", *arguments, PKG_CONFIG_LIBDIR=paths))

    def compile(self, name, *flags, compiler="cc"):
        folder = self.flags("--variable=libdir", "tarn")[0]
        run(compiler, user / name, "-o", "program", f"-Wl,--as-needed,-rpath,{folder}", *flags)
        return scratch / "program"

    def test_pkg_config(self):
        self.assertEqual(self.flags("--modversion", "tarn", "tarn-malloc"), [VERSION] * 2)
        for linking, asking in (([], []), (["-static"], ["--static"])):
            flags = [*linking, *self.flags("--cflags", "--libs", *asking, "tarn")]
            self.assert_has_api(self.compile("faces.c", *flags))
            flags = [*linking, *self.flags("--cflags", "--libs", *asking, "tarn-malloc")]
            self.assert_has_malloc(self.compile("indirect.c", *flags))

    def test_find_package(self):
        options = [f"-DCMAKE_PREFIX_PATH={self.prefix}"]
        self.build_project("find_package", *options, f"-DVERSION={VERSION}")
        with self.assertRaisesRegex(AssertionError, 'requested version "99"'):
            self.build_project("find_package", *options, "-DVERSION=99")

    def test_command(self):
        self.assert_has_malloc(self.prefix / "bin/tarn", "run", "--", self.compile("indirect.c"))

    def test_man_pages(self):
        folder = self.prefix / "share/man"
        pages = [page.name for page in source.glob("docs/man/*")]
        baseline = (source / "tests/abi/baseline.txt").read_text()
        exported = re.findall(r"^symbol (tarn_\w+)@", baseline, re.M)
        self.assertIn("tarn_free", exported)
        for name in [*pages, *(f"{function}.3" for function in exported)]:
            text = (folder / f"man{name[-1]}" / name).read_text()
            if link := re.fullmatch(r"\.so (.*)\n", text):
                text = (folder / link[1]).read_text()
            self.assertIn(".SH NAME", text)


class DebianPackage(InstalledTree, Route):
    @classmethod
    def setUpClass(cls):
        (cls.package,) = scratch.glob(f"packages/tarn_{VERSION}_*.deb")
        run("dpkg-deb", "--extract", cls.package, "unpacked")
        cls.prefix = scratch / "unpacked/usr"

    def test_names_what_it_needs(self):
        self.assertRegex(run("dpkg-deb", "--field", self.package, "Depends"), "libc6.*libdw1")

    def test_both_libraries_share_one_heap(self):
        flags = self.flags("--cflags", "--libs-only-L", "tarn")
        for linking in ("-Wl,--no-as-needed", "-static"):
            for order in (["-ltarn", "-ltarn-malloc"], ["-ltarn-malloc", "-ltarn"]):
                with self.subTest(linking=linking, order=order):
                    program = self.compile("one_heap.c", *flags, linking, *order, "-pthread")
                    self.assertEqual(run(program), "one heap")

    def test_a_preloaded_malloc_shares_the_heap(self):
        program = self.compile("one_heap.c", *self.flags("--cflags", "--libs", "tarn"))
        (library,) = self.prefix.glob("**/libtarn-malloc.so")
        self.assertEqual(run(program, LD_PRELOAD=library), "one heap")

    def test_demo_from_a_path_with_a_space(self):
        (library,) = self.prefix.glob("**/libtarn-malloc.so")
        (scratch / "a b").mkdir()
        copy = shutil.copy(library, scratch / "a b")
        advice = run(source / "scripts/demo", copy, 1).splitlines()[-1]
        program = shlex.quote(str(self.compile("indirect.c")))
        self.assert_has_malloc("sh", "-c", advice.replace("PROGRAM", program))

    def test_cxx_headers(self):
        flags = self.flags("--cflags", "--libs", "tarn")
        run(self.compile("cxx/headers.cpp", *flags, compiler="c++"))

    def test_cmake_asks_for_cxx_17(self):
        out = self.build_project(
            "find_package", f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DWITH_CXX=1"
        )
        run(out / "cxx/headers")

    def test_pkg_check_modules(self):
        out = self.configure_and_build("pkg_check_modules", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.assert_has_malloc(out / "indirect")


class MakeInstall(InstalledTree, Route):
    """From the tarball, staged and then moved, with the sources gone and Ubuntu's linker flags."""

    @classmethod
    def setUpClass(cls):
        copy = shutil.copytree(source, scratch / "copy")
        settings = [f"DESTDIR={scratch}/stage", "PREFIX=/opt/tarn"]
        settings.append("CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=Debug")
        run("make", "-C", copy, "install", *settings, LDFLAGS="-Wl,-Bsymbolic-functions")
        shutil.rmtree(copy)
        cls.prefix = (scratch / "stage/opt/tarn").rename(scratch / "moved")

    test_both_libraries_share_one_heap = DebianPackage.test_both_libraries_share_one_heap


class Subproject(Route):
    def check(self, route, place):
        options = [f"-DSOURCE={place}", "-DCMAKE_BUILD_TYPE=Debug"]
        out = self.build_project(route, *options)
        self.assertNotIn("CMAKE_CXX_COMPILER:", (out / "CMakeCache.txt").read_text())
        folders = {path.parents[0].name for path in out.glob("**/tarn*/*/CMakeFiles")}
        self.assertEqual(folders - {"tarn-populate-prefix"}, {"src"})
        run("cmake", "--install", out, "--prefix", out / "installed")
        self.assertFalse((out / "installed").exists())

    def test_add_subdirectory(self):
        self.check("add_subdirectory", source)

    def test_fetch_content(self):
        repository = shutil.copytree(source, scratch / "repository")
        git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@invalid"]
        run(*git, "init", "--initial-branch=main")
        run(*git, "add", ".")
        run(*git, "commit", "--message=Tarn")
        self.check("FetchContent", repository.as_uri())


if __name__ == "__main__":
    unittest.main()
