// temp-rvalue.all-uses: a payload that was taken from a temporary must be copied from the source.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never)
func show<T>(_ value: T) { print("show", (value as? Tracked)?.name ?? "something else") }

@inline(never)
func unwrap<T>(_ optional: T?, or fallback: T) -> T {
    if let payload = optional { return payload }
    return fallback
}

func main() {
    let fallback = Tracked("fallback")
    // Swift does not order the deinits of variables that end together, so these end apart.
    do {
        let optional: Tracked? = Tracked("payload")
        show(unwrap(optional, or: fallback))
        print("unwrapped")
        show(optional!)
        withExtendedLifetime(optional) { print("done") }
    }
    withExtendedLifetime(fallback) { print("end") }
}
main()
