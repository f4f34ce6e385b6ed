"""Exact decimals, missing values and comparisons."""

import random
import unittest
from decimal import ROUND_HALF_UP, Context, Decimal

from harness import SPILL_ENV, AnyOrder, CliTestCase, ExpectedError, join_lines, read_file

MISSING = ["", "-", "NA", "n/a", "NaN", "null", "\\N"]


def build_csv(values: list[str]) -> str:
    return "k,v\n" + join_lines(f"a,{value}" for value in values)


class Numbers(CliTestCase):
    def test_aggregates(self) -> None:
        for function, values, expected in (
            ("sum", "1.50 1.50", "3"),
            ("sum", "+1 -0.25 1E+2 25e-2", "101"),
            ("sum", "0.1 -0.1", "0"),
            ("sum", "-0.5 0.25", "-0.25"),
            ("sum", "1e20", "1" + "0" * 20),
            ("sum", "1e-20 1e-20", "0." + "0" * 19 + "2"),
            ("sum", "9223372036854775807 9223372036854775807", "18446744073709551614"),
            ("sum", "1e18 1e-19", "1" + "0" * 18 + "." + "0" * 18 + "1"),
            ("sum", "9" * 37 + "8 1", "9" * 38),
            ("min", "10 9 1e1", "9"),
            ("min", "-1.50 -1.25", "-1.5"),
            ("max", "999 1e3", "1000"),
            ("max", "9007199254740992 9007199254740993", "9007199254740993"),
            ("mean", "1 2", "1.5"),
            ("mean", "100 300", "200"),
            ("mean", "0 0 1", "0.33333333333333333"),
            ("mean", "0 0 -200", "-66.666666666666667"),
            ("mean", "0 0 0.001", "0.00033333333333333333"),
            ("mean", "1 1.0000000000000001", "1.0000000000000001"),
            ("mean", "10 9.9999999999999999", "10"),
            ("mean", "1234567890123456789", "1234567890123456789"),
            ("mean", "1234567890123456789 1234567890123456790", "1234567890123456789.5"),
            ("mean", "1700000000000000000 1 1", "566666666666666667." + "3" * 20),
            ("mean", " ".join(["-" + "9" * 38] * 7), "-" + "9" * 38),
            ("sum", "1e999 1e-999 inf 5", "inf"),
            ("sum", "0 -Infinity -INF", "-inf"),
            ("sum", "inf 1 -inf inf", "NaN"),
            ("mean", "9" * 38 + " -inf", "-inf"),
            ("mean", "inf -inf", "NaN"),
            ("min", "inf -1e999 -inf", "-inf"),
            ("max", "1e999 +Inf -inf", "inf"),
        ):
            command = f"reduce --all --{function} 1"
            self.check_inputs("in.txt", (join_lines(values.split()), command, f"{expected}\n"))

    def test_sum_past_38_digits(self) -> None:
        for values, expected, rounded in (
            ("1e12 1e-30 -1e12", "0." + "0" * 29 + "1", False),
            ("1e999 1e-999 -1e-999 -1e999", "0", False),
            ("9" * 38 + " 1", "1" + "0" * 38, False),
            ("1e12 1e-30", "1" + "0" * 12, True),
            ("9" * 38 + " 0.5", "1" + "0" * 38, True),
            ("-1e37 -0.5", "-1" + "0" * 36 + "1", True),
            ("-1e37 -0.5 1e-999", "-1" + "0" * 37, True),
        ):
            with self.subTest(values):
                result = self.run_command(
                    "reduce --all --sum 1 then sort -k 1:n", join_lines(values.split())
                )
                self.assertEqual(result.stdout, f"{expected}\n")
                self.assertEqual("sum_1 is rounded" in result.stderr, rounded)

    def test_sums_of_mixed_magnitudes_match_python(self) -> None:
        rng = random.Random(38)
        terms: dict[int, list[str]] = {}
        # Key 0 has enough terms to span several morsels.
        for key in [0] * 150_000 + [rng.randrange(1, 2000) for _ in range(10_000)]:
            digits, spread = 10 ** rng.randint(1, 38), (3, 30, 950)[(key + 1) % 3]
            term = f"{rng.randrange(1 - digits, digits)}e{rng.randint(-spread, spread)}"
            terms.setdefault(key, []).append(term)
        exact, sums, short_means = (Context(digits, ROUND_HALF_UP) for digits in (2100, 38, 17))
        expected = []
        for key, values in sorted(terms.items()):
            total = Decimal(0)
            for value in values:
                total = exact.add(total, Decimal(value))
            is_long = any(len(Decimal(value).as_tuple().digits) > 17 for value in values)
            means = sums if is_long else short_means
            mean = means.normalize(means.divide(total, len(values)))
            expected.append(f"{key}\t{sums.normalize(total):f}\t{len(values)}\t{mean:f}")
        rows = [f"{key} {value}" for key, values in terms.items() for value in values]
        rng.shuffle(rows)
        for limits in ("-j 1", "-j 4 --memory 32M"):
            command = f"reduce -k 1 --sum 2 --count --mean 2 then sort -k 1:n {limits}"
            self.assert_equal(
                self.run_and_capture(command, join_lines(rows)).splitlines(), expected
            )

    def test_words_are_not_numbers(self) -> None:
        for word in ("12 kB", "0x10", "1e", "1.2.3", "--1", "1_000", "e5"):
            for command in ("reduce --all --sum v", "sort -k v:n"):
                self.check_inputs(
                    "in.csv", (build_csv(["1", word]), command, ExpectedError(1, "in.csv:3:", word))
                )

    def test_numeric_order_and_equality(self) -> None:
        ascending = ["-1e30", "-10", "-9.5", "-1e-30", "0", "1e-30", "9e-05", "0.1"]
        ascending += ["0.10000000000000000001", "2", "010", "1e2"]
        ascending += ["9007199254740992", "9007199254740993", "9" * 38, "1e300"]
        mixed = join_lines(ascending[1::2] + ascending[::2])
        equal = "7.0\n07\n+7\n70e-1\n7\n"
        self.check_inputs(
            "in.txt",
            (mixed, "sort -k 1:n", join_lines(ascending)),
            (mixed, "sort -k 1:nr", join_lines(reversed(ascending))),
            (equal, "sort -k 1:n", equal),
            (equal, "sort -k 1:nr", equal),
            (equal, "distinct -k 1", equal),
            (equal, "distinct -k 1:n", "7.0\n"),
            (equal, "reduce -k 1:n --count", "7\t5\n"),
            ("0\n-0\n0.00\n0e5\n", "reduce -k 1:n --count", "0\t4\n"),
        )

    def test_missing_values(self) -> None:
        data = build_csv(["4", *MISSING, "2"])
        all_aggregates = "reduce -k k --count --sum v --min v --max v --mean v"
        header = "k,count,sum_v,min_v,max_v,mean_v\n"
        self.check_inputs(
            "in.csv",
            (data, all_aggregates, header + "a,9,6,2,4,3\n"),
            (build_csv(MISSING), all_aggregates, header + "a,7,,,,\n"),
            (data, "sort -k v:n", build_csv(["2", "4", *MISSING])),
            (data, "sort -k v:nr", build_csv(["4", "2", *MISSING])),
            (data, "filter --where 'v < 3'", build_csv(["2"])),
            (data, "filter --where 'v != 2'", build_csv(["4"])),
            (data, "filter --where 'v < 3' -v", build_csv(["4", *MISSING])),
        )

    def test_comparisons(self) -> None:
        data = "7\n7.0\n007\n10\nword\n"
        for condition, kept in (
            ("1 = 7", "7 7.0 007"),
            ("1=7e0", "7 7.0 007"),
            ("1 != 7", "10 word"),
            ("1 = 007", "007"),
            ('1 = "7"', "7"),
            ('1 < "7"', "007 10"),
            ("1 >= w", "word"),
        ):
            self.check_inputs(
                "in.txt", (data, f"filter --where '{condition}'", join_lines(kept.split()))
            )

    def test_range_test_rejects_words(self) -> None:
        data = "7\n7.0\n007\n10\nword\n3e41234\n-inf\n"
        for condition, kept in (
            ("1 > 7", "10"),
            ("1 >= 7", "7 7.0 007 10"),
            ("1 < 10", "7 7.0 007 -inf"),
            ("1 <= -Infinity", "-inf"),
        ):
            command = f"filter --where '{condition}'"
            self.check_inputs(
                "in.txt",
                (data, command, ExpectedError(1, "in.txt:5:", "word")),
                (data, f"{command} --bad-records bad.txt", join_lines(kept.split())),
            )
            self.assertEqual(read_file("bad.txt"), "word\n3e41234\n")

    def test_infinite_keys(self) -> None:
        ascending = ["-inf", "-" + "9" * 38 + "e999", "0", "9" * 38 + "e999", "Infinity"]
        data = join_lines(["NA", *ascending[1::2], *ascending[::2]])
        self.check_inputs(
            "in.txt",
            (data, "sort -k 1:n", join_lines([*ascending, "NA"])),
            (data, "sort -k 1:nr", join_lines([*reversed(ascending), "NA"])),
            ("inf\n-inf\n+INFINITY\n", "reduce -k 1:n --count", AnyOrder("inf\t2\n-inf\t1\n")),
            ("1\ninf\n", "sort -k 1:long", ExpectedError(1, "in.txt:2:", "not a long")),
        )
        dataset = self.store_dataset("repartition -k 1:n -n 5", data)
        self.assert_outcome(f"lookup {dataset} inf", "Infinity\n")

    def test_json_quotes_non_finite_numbers(self) -> None:
        data = '{"k":"-inf","v":"inf"}\n{"k":"-Infinity","v":"-inf"}\n'
        expected = '{"k":"-inf","sum_v":"NaN","max_v":"inf"}\n'
        self.check_inputs("in.jsonl", (data, "reduce -k k:n --sum v --max v", expected))

    def test_infinite_sums_against_python(self) -> None:
        rng = random.Random(16)
        choices = ["inf", "-inf", *["1e200", "1e-200", "0"] * 8]
        terms = {key: rng.choices(choices, k=10) for key in range(3000)}
        totals = {key: sum(map(float, values)) for key, values in terms.items()}
        rows = [f"{key} {value}" for key, values in terms.items() for value in values]
        rng.shuffle(rows)
        for env in ({}, SPILL_ENV):
            output = self.run_and_capture(
                "reduce -k 1 --sum 2 --mean 2 then sort -k 1:n", join_lines(rows), env
            )
            actual = [f"{float(word):.9g}" for word in output.split()]
            expected = [f"{n:.9g}" for key, sum_ in totals.items() for n in (key, sum_, sum_ / 10)]
            self.assert_equal(actual, expected)

    def test_lookup_accepts_a_comma_only_with_decimal_comma(self) -> None:
        dataset = self.store_dataset("sort -k 1:n", "1\n1000\n")
        self.assert_outcome(f"lookup {dataset} 1,000", ExpectedError(2, "1,000"))
        dataset = self.store_dataset("sort -k 1:n --decimal-comma", "1,5\n2\n")
        self.check_commands((f"lookup {dataset} 1,5", "1,5\n"), (f"lookup {dataset} 1.5", "1,5\n"))

    def test_decimal_comma(self) -> None:
        data = "k;v\na;10,5\nb;2,25\nc;0,25\n"
        self.check_inputs(
            "in.csv",
            (data, "reduce --all --sum v --decimal-comma", "sum_v\n13\n"),
            (data, "sort -k v:n --decimal-comma", "k;v\nc;0,25\nb;2,25\na;10,5\n"),
            (data, "reduce --all --sum v", ExpectedError(1, "in.csv:2:", "10,5")),
        )

    def test_json_numbers(self) -> None:
        data = '{"k":"a","v":1e2}\n{"k":"a","v":"0.5"}\n{"k":"a"}\n{"k":"b","v":null}\n'
        expected = AnyOrder('{"k":"a","mean_v":50.25}\n{"k":"b","mean_v":null}\n')
        self.check_inputs("in.jsonl", (data, "reduce -k k --mean v", expected))

    def test_exponents_cancellation_and_leading_zeros(self) -> None:
        self.check_inputs(
            "in.txt",
            ("2\n9e-05\n0.5\n", "sort -k 1:n", "9e-05\n0.5\n2\n"),
            ("1e16\n1\n-1e16\n", "reduce --all --sum 1", "1\n"),
            ("0.1\n0.2\n", "reduce --all --sum 1", "0.3\n"),
            ("010\n5\n", "reduce --all --sum 1", "15\n"),
            all_block_sizes=True,
        )


if __name__ == "__main__":
    unittest.main()
