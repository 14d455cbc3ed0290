"""The contract of a retina controller."""

from drivers.contract.harness import NotApplicable, Subject, assert_raises, assert_true
from drivers.errors import InstrumentError


def check_corners_can_be_selected(subject: Subject) -> None:
    with subject.connect() as retina:
        row_count, column_count = retina.shape or (2, 2)
        assert_true(row_count > 1 and column_count > 1, f"shape is {retina.shape}, expected at least (2, 2)")
        for row in (0, row_count - 1):
            for column in (0, column_count - 1):
                retina.select(row, column)
        retina.all_off()
        retina.all_off()


def check_invalid_element_is_rejected(subject: Subject) -> None:
    with subject.connect() as retina:
        row_count, column_count = retina.shape or (9999, 9999)
        for row, column in ((row_count, 0), (0, column_count), (-1, 0)):
            with assert_raises(InstrumentError, f"select({row}, {column}) raised no InstrumentError"):
                retina.select(row, column)
        retina.select(0, 0)


def check_temperature_is_plausible(subject: Subject) -> None:
    with subject.connect() as retina:
        if (temperature_c := retina.temperature_c()) is None:
            raise NotApplicable("requires a thermometer")
        assert_true(0 < temperature_c < 60, f"temperature_c is {temperature_c}, expected 0 to 60")


CHECKS = (check_corners_can_be_selected, check_invalid_element_is_rejected, check_temperature_is_plausible)
