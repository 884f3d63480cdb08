// temp-rvalue.static-accesses: once its read access has ended, the source may change.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never)
func show<T>(_ value: T) { print("show", (value as? Tracked)?.name ?? "something else") }

@inline(never)
func show<T>(_ value: T, after action: () -> Void) {
    action()
    show(value)
}

@inline(never)
func showWhileReplacing<T>(_ value: inout T, by replacement: T) {
    show(value) { value = replacement }
}

func main() {
    var value = Tracked("old")
    showWhileReplacing(&value, by: Tracked("new"))
    show(value)
}
main()
