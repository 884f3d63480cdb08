// A generic argument may borrow its value only if the callee does not take it and the value outlives the call.

final class Noisy {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("deinit", name) }
}

struct Wrapper {
    var object: Noisy
}

@inline(never) func read<T>(_ value: T) { print("read", (value as! Noisy).name) }

@inline(never) func take<T>(_ value: __owned T) { print("take", (value as! Noisy).name) }

@inline(never) func replace<T>(_ value: inout T, with other: T) { value = other }

@inline(never) func lend(_ wrapper: Wrapper) {
    read(wrapper.object)
    take(wrapper.object)
    var variable = wrapper.object
    replace(&variable, with: Noisy("replacement"))
    print("still", wrapper.object.name, variable.name)
}

@inline(never) func run() {
    let wrapper = Wrapper(object: Noisy("lent"))
    lend(wrapper)
    print("after", wrapper.object.name)
}

run()
