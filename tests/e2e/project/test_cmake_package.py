"""find_package(memtrace), from a tree that was moved after it was installed."""
import json
import re
import shutil
import unittest

from checking import PROJECTS, failures
from making import MakeCase


@unittest.skipUnless(shutil.which("ctest"), "CMake is not installed")
class CMakePackage(MakeCase):
    def setUp(self):
        super().setUp()
        self.make_with_what_is_built("install", f"PREFIX={self.folder}/first")
        self.prefix = (self.folder / "first").rename(self.folder / "moved here")

    def configure(self, source, **rest):
        return self.execute("cmake", "-Werror=dev", "-S", source, "-B", "out",
                            f"-DCMAKE_PREFIX_PATH={self.prefix}", **rest)

    def configure_text(self, text, languages="NONE", **rest):
        (self.folder / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.13)\nproject(p {languages})\nenable_testing()\n{text}\n")
        return self.configure(".", **rest)

    def results(self):
        self.execute("cmake", "--build", "out")
        output = self.execute("ctest", "--output-on-failure", cwd=self.folder / "out", status=None).stdout
        return dict(re.findall(r"Test +#\d+: (\w+) \.+[ *]*(\w+)", output)), output

    def test_only_the_test_that_leaks_fails(self):
        self.configure(PROJECTS / "gated")
        results, output = self.results()
        self.assertEqual(results, {"reads": "Passed", "writes": "Failed", "writes_suppressed": "Passed"})
        self.assertEqual(list(failures(output).values()), ["64 B leaked in 1 block"])
        self.assertIn("main cases.c:9", output)

    def test_the_api_and_a_test_that_passes_by_its_output(self):
        (self.folder / "a.c").write_text(
            "#include <memtrace/memtrace.h>\n#include <stdio.h>\n#include <string.h>\n"
            'int main(int argc, char **argv) { memtrace_scope_begin("named");\n'
            "    return !puts(argc > 1 ? strdup(argv[1]) : \"fine\"); }\n")
        self.configure_text("""find_package(memtrace REQUIRED)
            add_executable(a a.c)
            target_link_libraries(a memtrace::api)
            add_executable(static a.c)
            target_link_libraries(static memtrace::api -static)
            memtrace_add_test(NAME clean COMMAND a)
            memtrace_add_test(NAME leaks COMMAND $<TARGET_FILE:a> fine)
            memtrace_add_test(NAME listed COMMAND a CHECK_OPTIONS --show-reachable)
            memtrace_add_test(NAME unjudged COMMAND static)
            memtrace_add_test(NAME doubtful COMMAND sh -c "./a && ./static")
            memtrace_add_test(NAME both COMMAND sh -c "./a && ./static" CHECK_OPTIONS --show-reachable)
            memtrace_add_test(NAME untraced COMMAND a CHECK_OPTIONS --out missing/t.bin)
            memtrace_add_test(NAME unread COMMAND sh -c "./a; rm t.bin" CHECK_OPTIONS --out t.bin)
            set_tests_properties(clean leaks listed unjudged doubtful both untraced unread
                                 PROPERTIES PASS_REGULAR_EXPRESSION fine)""", "C")
        results, output = self.results()
        self.assertEqual(results, {"clean": "Passed", "leaks": "Failed", "listed": "Passed",
                                   "unjudged": "Failed", "doubtful": "Failed", "both": "Failed",
                                   "untraced": "Failed", "unread": "Failed"})
        self.assertEqual(list(failures(output)), ["named"])
        self.assertEqual(output.count("ERROR static: "), 3)

    def test_arguments_are_those_of_add_test(self):
        words = 'COMMAND true "" "a;b" "c d" -- OPTIONS $<1:e> "$<1:f;g>" "x[" y "z]" "][" "e\\\\" f'
        self.configure_text(f"""find_package(memtrace REQUIRED)
            add_test(NAME plain {words})
            memtrace_add_test(NAME gated {words} CHECK_OPTIONS --max-peak 1M)
            memtrace_add_test(NAME expanded COMMAND true "$<1:f;g>" COMMAND_EXPAND_LISTS)
            memtrace_add_test(NAME elsewhere COMMAND true CONFIGURATIONS Nightly)""")
        listed = json.loads(self.execute("ctest", "--show-only=json-v1", cwd=self.folder / "out").stdout)
        plain, gated, expanded = (test["command"] for test in listed["tests"])
        self.assertEqual(gated[:6],
                         [f"{self.prefix}/bin/memtrace", "check", "--max-peak", "1M", "--", "true"])
        self.assertEqual(gated[6:], plain[1:])
        self.assertEqual(plain[1:3], ["", "a;b"])
        self.assertEqual(expanded[-2:], ["f", "g"])

    def test_mistakes_are_named(self):
        for text, message in (("find_package(memtrace 99 REQUIRED)", 'version "99"'),
                              ("find_package(memtrace)\nmemtrace_add_test(a b)", "unknown argument: a"),
                              ("find_package(memtrace)\nmemtrace_add_test(NAME a)", "NAME and COMMAND")):
            with self.subTest(text):
                self.assertIn(message, " ".join(self.configure_text(text, status=1).stderr.split()))
