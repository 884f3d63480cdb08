// temp-rvalue.across-blocks: the source must be checked on every path to a read.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never)
func show<T>(_ value: T) { print("show", (value as? Tracked)?.name ?? "something else") }

@inline(never)
func showOld<T>(_ make: () -> T, _ replacement: T, _ replaces: Bool) {
    var current = make()
    let old = current
    if replaces { current = replacement }
    show(old)
    show(current)
}

func main() {
    let replacement = Tracked("new")
    showOld({ Tracked("old") }, replacement, true)
    showOld({ Tracked("same") }, replacement, false)
}
main()
