//! A made-up library of plans, each of which holds device memory. `ci/new-api` adds it as `toy`.

crate::api::api! {
    name: toy,
    libraries: ["libtoy.so.1"],
    statuses: Statuses::Own(&[
        Status(0, "TOY_OK", Code::SUCCESS),
        Status(5, "TOY_BAD_PLAN", Code::INVALID_HANDLE),
        Status(9, "TOY_FAILED", Code::UNKNOWN),
    ]),
    logged: Logged::Always,

    kinds {
        ToyPlan "toy plan" [DiesWithContext];
    }

    rows {
        Create [New(ToyPlan)]: toyCreate;
        Release [Use(ToyPlan)]: toyDestroy;
    }
}
