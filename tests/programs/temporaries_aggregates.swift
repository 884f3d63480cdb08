// temp-rvalue.aggregates: a struct with a deinit must be destroyed as a whole.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never)
func show<T>(_ value: T) { print("show", (value as? Tracked)?.name ?? "something else") }

struct Failure: Error {}

struct Guarded<T>: ~Copyable {
    let value: T
    init(failingWith value: borrowing T) throws {
        self.value = copy value
        throw Failure()
    }
    deinit { print("deinit Guarded") }
}

@inline(never)
func showBoth<T>(_ pair: (T, T)) {
    show(pair.0)
    show(pair.1)
}

func main() {
    let tracked = Tracked("value")
    showBoth((tracked, tracked))
    do { _ = try Guarded(failingWith: tracked) } catch { print("failed") }
}
main()
