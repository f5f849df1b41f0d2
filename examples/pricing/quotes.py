"""Part of a stand-in insurer's application."""


# evenhand: allow age
def life_premium(age: int, is_smoker: bool) -> float:
    return 8 + 0.4 * age + 12 * is_smoker


def car_premium(driver: dict, car_value: float) -> float:
    premium = 0.03 * car_value + 150 * driver["claims"]
    if driver["sex"] == "M" and driver["years_licensed"] < 3:
        premium *= 1.2
    return round(premium, 2)


def greeting(surname: str, gender: str) -> str:
    return f"Dear {'Ms' if gender == 'female' else 'Mr'} {surname},"
