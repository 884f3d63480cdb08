// swift-tools-version:5.9
import PackageDescription

let package = Package(
    name: "ledger",
    targets: [.target(name: "Money"), .target(name: "Ledger", dependencies: ["Money"])]
)
