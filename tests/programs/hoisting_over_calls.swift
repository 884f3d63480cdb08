// destroy-hoisting.over-calls: only the call that is passed the copy may be crossed, and no later one.

final class Tracked {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

@inline(never)
func show<T>(_ value: T) { print("show", (value as? Tracked)?.name ?? "something else") }

weak var watched: AnyObject?

@inline(never)
func drop<T>(_ value: __owned T) { show(value) }

@inline(never)
func report() { print(watched == nil ? "gone" : "alive") }

@inline(never)
func use<T>(_ make: () -> T) {
    let value = make()
    drop(value)
    report()
}

use {
    let tracked = Tracked("watched")
    watched = tracked
    return tracked
}
